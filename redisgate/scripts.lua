-- One execution of this script serves a batch of calls to one pool. It notices lost state,
-- lapses leases, applies the calls in order, makes every grant that the rules allow, and
-- only then answers. doc.go states the rules. Every call is safe to repeat.
--
-- Fields are joined by tabs and rows by newlines: Go lets no control character into a field.
-- Times that end in _at are Redis's clock in milliseconds. A stamp is that clock in
-- microseconds, as 16 digits, and is unique within the pool. It stays a string, because
-- `..` and cjson would round it to 14 digits.
--
-- ARGUMENTS (script.go writes them)
--   1   JSON: the replica's flags for this pool (scriptFlags)
--   2   JSON: the settings that those flags give (flagSettings)
--   3   1 if a client is being heard from: an acquire or renew has come, or one is parked
--   4   Redis's replication id, if scripts may not ask for it
--   5 6 the latest epoch and revision that the replica has seen
--   7 8 the latest stored settings that it has seen: their stamp, and their JSON
--   9…  for each call: its name, its number of arguments, its arguments
--
-- REPLY (reply.go reads it)
--   1   the header: epoch, revision, changed (0 or 1), now in microseconds, activity, per, cap, due
--         activity is behind (execute again at once), busy, idle or retired
--         due is the microseconds until a rate or a cool-down allows a grant, or 0
--   2   the events, a row each: kind, id, since
--         granted, adopted                       since is when the ticket arrived
--         released, cancelled, evicted, lapsed   since is when it was granted, or 0
--         cut, throttled                         since is 0
--   3   the stored settings' stamp and JSON, or nothing if the replica has seen them
--   4…  an answer for each call
--         acquire, renew, release   held, place, over (0 or 1), adopted by this call (0 or 1)
--                                   parked, place
--                                   waiting, place, position, then what why_waiting gives
--                                   finished, reason
--         evict                     how many ended, whether to call again (0 or 1), their user
--         set, list                 see listing.lua
--         cut, retire, remove       nothing
--         any of them               refused, why
--
-- WHAT IS STORED, in format 2. migrate.lua reads the formats before it.
--   The record, as JSON:
--     format              of everything below
--     stored, stored_at   the settings that were changed while running, and the stamp of that
--     early               {since, stored_at, changes}: what was set just after a loss; see restore_settings
--     flags               [{settings, unseen_ms}]: argument 2 of each live replica, oldest first
--     order, user_cap     the settings that the indexes were built for
--     held, waiting       counts of tickets
--     models              model -> {held, waiting}, for the models that have tickets
--     offers              id -> true, for holders that may have a waiter to lend their slot to
--     team_requests       how many tickets of --team proxies hold or borrow a slot, if any do
--     learned             model -> what learning.lua describes
--     rate_used           the microsecond from which the rate counts to the next grant
--     stamp               the latest stamp
--     epoch               a stamp, renewed whenever the pool may have forgotten something
--     revision            counts the executions that changed a listing
--     changed_at          when the latest of them was
--     swept_at            when the latest execution of any kind was
--     replication_id      Redis's, at that time
--     live_keys           how many of the keys from tickets to users existed then
--     heard_at            when a client was last heard from
--     heard_since         when the last silence before that ended
--     pause               the recovery pause, while there is one; see start_pause
--     build               a stamp that names the present set of indexes
--     rebuild_cursor      where HSCAN has got to, while the indexes are incomplete
--     next_lapse_at       no lease ends before this
--     marker_count        markers in the newer generation
--     markers_rotated_at  when that generation began
--   A ticket: state, build, place, arrived, granted, user cap, caller, user, model, label
--     state     waiting, held, adopted (held, and not yet seen to fit under the caps),
--               or borrowing (it uses another ticket's slot)
--     build     the set of indexes that has this ticket
--     place, arrived, granted   stamps; granted is empty for a waiter
--     user cap  the ticket's own, or 0 to follow the pool's
--     caller    names the latest call for it, or is empty once that call has hung up
--   and then, each as name=value and only if it is set (so a new one needs no migration):
--     priority  high or low
--     within    the id of the ticket whose slot it may borrow
--     proxy     personal or team: a proxy took it for one request, which may be its lender's too
--     proxied   it has lent to a proxy's ticket, whose release says how the request ended
--     paid_at   when its grant used the rate, until a proxy's ticket takes that over
--     lender, borrower   the ids of the tickets that it borrows from, and lends to
--     own_model a borrower's model is not its lender's, and so counts for itself
--     overflow  the pool had its limit of models, so this ticket counts under OTHER_MODELS
--   A sort key: class, place and arrived with nothing between them, user cap, id
--     class     the priority as a digit: 0 high, 1 normal, 2 low
--   A journal entry, which journal.go reads: a row for the execution, then one for each grant and
--   each finished holder. A loan takes no slot, and has neither.
--     now, most held, most waiting, cap, the lowest learned limit or 0, refusals reported
--     granted, user, the stamps of its arrival and its grant
--     held, user, the stamps from and until which it had the slot
--   A user, as JSON: [held, waiting, stamp of the last grant, {subqueue: head}, {subqueue: size}]
--
-- THE PARTS are in lua/. script.go puts each in the place of its "include" line, so a part
-- sees the names of those before it. Redis defines every function afresh on each execution,
-- at a cost that grows with the top-level names it uses. So the keys share one table and
-- the bounds another, and a part that is seldom needed is included where it is needed.

local K = {
  -- What is true.
  record = KEYS[1],       -- string
  tickets = KEYS[2],      -- hash: id -> ticket
  leases = KEYS[3],       -- sorted set: id, scored by when its lease lapses
  -- The indexes, which a rebuild derives from the tickets. All sets but holders are ordered by member.
  holders = KEYS[4],      -- sorted set: user, id, scored by the stamp of the grant
  queue = KEYS[5],        -- sorted set: each waiter's sort key
  subqueues = KEYS[6],    -- sorted set: user, subqueue, sort key; or BORROWERS and within, sort key
  ready = KEYS[7],        -- sorted set: model, then class, rank and head, for each head that its user cap allows
  rotation = KEYS[8],     -- sorted set, under fair: class, then rank and first sort key, size, user
  users = KEYS[9],        -- hash: name -> user
  -- Bounded history.
  markers = KEYS[10],     -- hash: id -> reason, when
  old_markers = KEYS[11], -- hash: the generation before
  served = KEYS[12],      -- sorted set: user, scored by the stamp of their last grant under fair
  recent = KEYS[13],      -- list, newest first: reason, when, and the ticket as describe() gives it
  journal = KEYS[14],     -- list, newest first: an entry for each execution whose usage is yet to be added up
}
local FORMAT = 2
local KEEP = {
  markers = 25000, markers_ms = 600000, served = 10000, recent = 20, models = 100,
  idle_ms = 3600000, retired_s = 2592000, flags_ms = 10000, early_ms = 60000, early = 20, silence_ms = 750,
  paid_ms = 5000, journal = 100000,
}
-- Names that no model and no user can have.
local OTHER_MODELS, BORROWERS = '\1', '\2'

local call = redis.call
local flags = cjson.decode(ARGV[1])
local clock = call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)
local now_text, lease_end = string.format('%d', now), string.format('%d', now + flags.lease)

local replication_id = ARGV[4]
if replication_id == '' and not flags.embedded then
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return redis.error_reply('NOINFO scripts may not call INFO here') end
  replication_id = string.match(info, '^master_replid:(%x+)', (string.find(info, 'master_replid:', 1, true))) or 'none'
end

local record = call('GET', K.record)
local pool = record and cjson.decode(record) or {
  format = FORMAT, stored = { models = {} }, stored_at = '0', flags = {}, stamp = '0', epoch = '0', revision = 0,
  changed_at = now, swept_at = now, heard_at = 0, heard_since = 0, marker_count = 0, markers_rotated_at = now,
}
local migrated = pool.format ~= FORMAT
if migrated then
  -- include migrate.lua
end

-- Redis does not undo a script that fails half way. Say an ACL denies LPUSH: the ticket is
-- gone by then, but the record still counts it. So each execution first puts a space in
-- front of the record, which JSON ignores, and last writes the record without one. The next
-- execution that finds the space knows not to trust the counts and the indexes.
local interrupted = record and string.sub(record, 1, 1) == ' '
local marked_begun = redis.pcall('SET', K.record, interrupted and record or ' ' .. (record or ''), 'XX')
-- A Redis that is out of memory refuses that write, but lets a script write anything once
-- it has removed something, or tried to. Releases and renewals must go on, so we try.
local redis_full = marked_begun and marked_begun.err and string.match(marked_begun.err, 'OOM')
if redis_full then call('ZREM', K.leases, '') end

local last_stamp = tonumber(pool.stamp)
local events, finished = {}, {}
local journal = { '', held = pool.held or 0, waiting = pool.waiting or 0, throttled = 0 } -- with the counts as they began
local changed = false -- whether a listing would differ
local budget = 64     -- for work that no single call bounds; with none left, Go executes us again

local function stamp()
  last_stamp = last_stamp < now_us and now_us or last_stamp + 1
  return string.format('%d', last_stamp)
end

local function emit(kind, id, since)
  events[#events + 1] = kind .. '\t' .. id .. '\t' .. since
  changed = true
end

local function starting_with(key, prefix, limit)
  return call('ZRANGEBYLEX', key, '[' .. prefix .. '\t', '(' .. prefix .. '\n', 'LIMIT', '0', limit)
end

local function size(map)
  local n = 0
  for _ in pairs(map) do n = n + 1 end
  return n
end

-- Each call gives its answer, or a function that gives it once the grants are made.
local calls = {}
-- A call whose answer may need a position or a listing sets this, and the functions for that are put in it.
local explain

-- include settings.lua
-- include users.lua
-- include tickets.lua
-- include recovery.lua
-- include history.lua
-- include learning.lua
-- include granting.lua
-- include ticket_calls.lua

note_live_flags()
restore_settings()
settings = merge_settings(pool.stored)
notice_lost_state()
if settings_changed then follow_settings() end
if pool.rebuild_cursor then continue_rebuild() end
lapse(note_clients())
if pool.pause then count_pause_down() end
if pool.learned then update_learned() end

local reply, at = { '', '', '' }, 9
while ARGV[at] do
  local last = at + 1 + tonumber(ARGV[at + 1])
  if not calls[ARGV[at]] then
    -- include pool_calls.lua
  end
  reply[#reply + 1] = calls[ARGV[at]](unpack(ARGV, at + 2, last))
  at = last + 1
end

if pool.rebuild_cursor == '0' then continue_rebuild() end -- a call changed the settings
if pool.offers then
  -- include lending.lua
  lend()
end
fill_slots()
trim_history()
write_journal()
if explain then
  -- include waiters.lua
  -- include listing.lua
end
for i = 4, #reply do
  if type(reply[i]) == 'function' then reply[i] = reply[i]() end
end

if changed then pool.revision, pool.changed_at = pool.revision + 1, removed and 0 or now end
local retired = retire()
settle()
save_users()
pool.stamp, pool.swept_at, pool.live_keys = string.format('%d', last_stamp), now, live_keys()
if retired then call('SET', K.record, cjson.encode(pool), 'EX', KEEP.retired_s) else call('SET', K.record, cjson.encode(pool)) end

local version = pool.epoch .. '\t' .. string.format('%d', pool.revision)
local busy = pool.held + pool.waiting > 0 or pool.pause and not pool.pause.dormant or #pool.flags > 1
local activity = budget <= 0 and 'behind' or retired and 'retired' or busy and 'busy' or 'idle'
reply[1] = version .. (changed and '\t1\t' or '\t0\t') .. string.format('%d', now_us) .. '\t' .. activity .. '\t' .. settings.per
  .. string.format('\t%d\t%d', settings.cap, next_grant_due())
reply[2] = table.concat(events, '\n')
if pool.stored_at ~= ARGV[7] then
  if not next(pool.stored.models) then pool.stored.models = nil end -- miniredis would write an array
  reply[3] = pool.stored_at .. '\t' .. (next(pool.stored) and cjson.encode(pool.stored) or '{}')
end
-- A lone replica is spared its own messages. On a Cluster, NUMSUB counts one node's listeners only.
if changed and flags.channel and (flags.cluster or call('PUBSUB', 'NUMSUB', flags.channel)[2] > 1 or flags.scratch) then
  call('PUBLISH', flags.channel, flags.name .. '\t' .. version .. '\n' .. reply[2])
end
return reply
