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
-- A subqueue is those of one user's waiters that go strictly in order, and its head is the
-- sort key of the first. Its name is a class, c or p (the user cap is the ticket's own, or
-- the pool's), and a model.
--
-- Redis defines every function afresh on each execution, at a cost that grows with the
-- top-level names it uses. So the keys share one table and the bounds another, and what
-- is seldom needed is defined inside the function that needs it.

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

--------------------------------------------------------------------------- settings

local settings                -- those in force
local settings_changed = false -- by this execution

-- Lays changes over settings. The value 'default' removes a setting, or a model's cap.
local function overlay(base, changes)
  base.models = changes.models ~= 'default' and base.models or {}
  for name, value in pairs(changes) do
    if type(value) == 'table' then
      for model, cap in pairs(value) do base.models[model] = cap ~= 'default' and cap or nil end
    elseif name ~= 'models' then
      base[name] = value
      if value == 'default' then base[name] = nil end
    end
  end
  return base
end

-- Of two limits, either of which may be missing.
local function lower(a, b) return a and b and math.min(a, b) or a or b end

-- Gives the microseconds between two grants at a rate such as 60/m. Requests take varying
-- times to reach the provider, so each second, minute or hour is taken to be a little longer.
local function grant_interval(rate)
  local count, unit = string.match(rate, '^(.+)/(.)$')
  return count and math.ceil(({ s = 1030000, m = 60500000, h = 3600500000 })[unit] / tonumber(count))
end

-- Stored settings win over flags. Where live replicas' flags disagree, the lower limit
-- holds, and for a setting that is no limit, the flags that came first.
local function merge_settings(stored)
  local merged
  for _, replica in ipairs(pool.flags) do
    local its = overlay(cjson.decode(replica.settings), stored)
    its.order = its.order or its.per == 'request' and 'fair' or 'fifo'
    its.user_cap = lower(its.user_cap or its.per == 'subagent' and its.subagent_user_cap or nil, its.max_user_cap)
    its.interval_us = its.rate and grant_interval(its.rate)
    if merged then
      if (its.interval_us or 0) > (merged.interval_us or 0) then merged.rate, merged.interval_us = its.rate, its.interval_us end
      merged.cap, merged.user_cap = lower(merged.cap, its.cap), lower(merged.user_cap, its.user_cap)
      for model, cap in pairs(its.models) do merged.models[model] = lower(merged.models[model], cap) end
    end
    merged = merged or its
  end
  return merged
end

-- Notes that this replica is live, and forgets the flags of those that have gone. Time in
-- which nobody swept hardly counts: Redis may have been away from all of them.
local function note_live_flags()
  if #pool.flags == 1 and pool.flags[1].settings == ARGV[2] then return end
  local live, known = {}, false
  for _, replica in ipairs(pool.flags) do
    local own = replica.settings == ARGV[2]
    replica.unseen_ms, known = own and 0 or replica.unseen_ms + math.min(math.abs(now - pool.swept_at), 1000), known or own
    if replica.unseen_ms <= KEEP.flags_ms then live[#live + 1] = replica end
  end
  settings_changed = not known or #live < #pool.flags
  if not known then live[#live + 1] = { settings = ARGV[2], unseen_ms = 0 } end
  pool.flags = live
end

-- A replica that has seen later settings than Redis has saw them before Redis lost them.
--
-- A new replica may store a change after the loss and before an old one restores the rest.
-- So for a minute the pool keeps such early changes, to lay over what is restored.
local function restore_settings()
  local seen, early = tonumber(ARGV[7]), pool.early
  if early and math.abs(now_us - tonumber(early.since)) > KEEP.early_ms * 1000 then pool.early, early = nil, nil end
  if early and seen > tonumber(early.stored_at) and seen < tonumber(early.since) then
    pool.stored = overlay({}, cjson.decode(ARGV[8]))
    for _, changes in ipairs(early.changes) do overlay(pool.stored, cjson.decode(changes)) end
    early.stored_at, pool.stored_at, settings_changed = ARGV[7], stamp(), true
  elseif seen > tonumber(pool.stored_at) then
    pool.stored, pool.stored_at, settings_changed = overlay({}, cjson.decode(ARGV[8])), ARGV[7], true
    last_stamp = math.max(last_stamp, seen)
  end
end

------------------------------------------------------------------------------ users

local CLASS = { high = '0', low = '2' }

local function sort_key(t) return (CLASS[t.priority] or '1') .. t.place .. t.arrived .. '\t' .. t.user_cap .. '\t' .. t.id end

-- Gives the id, and the user cap that applies. It also reads a member that ends with a sort key.
local function read_sort_key(key)
  local user_cap, id = string.match(key, '\t(%d+)\t([^\t]*)$')
  return id, user_cap ~= '0' and tonumber(user_cap) or pool.user_cap or math.huge
end

local function counted_model(t) return t.overflow and OTHER_MODELS or t.model end

local function subqueue_of(t) return (CLASS[t.priority] or '1') .. (t.user_cap == '0' and 'p' or 'c') .. counted_model(t) end

local users, unsettled = {}, {}

-- Gives what a user should have in K.ready and K.rotation, as member -> key.
-- The rank is all that tells the two orders apart.
local function ranked_members(name, user)
  local members, rank = {}, pool.order == 'fair' and string.format('%07d', user.held) .. user.served or ''
  for subqueue, head in pairs(user.heads) do
    local _, user_cap = read_sort_key(head)
    if user.held < user_cap then members[string.sub(subqueue, 3) .. '\t' .. string.sub(subqueue, 1, 1) .. rank .. head] = K.ready end
  end
  if rank == '' then return members end
  local firsts, sizes = {}, {}
  for subqueue, head in pairs(user.heads) do
    local class = string.sub(subqueue, 1, 1)
    if not firsts[class] or head < firsts[class] then firsts[class] = head end
    sizes[class] = (sizes[class] or 0) + user.sizes[subqueue]
  end
  for class, first in pairs(firsts) do
    members[class .. '\t' .. rank .. first .. '\t' .. string.format('%d', sizes[class]) .. '\t' .. name] = K.rotation
  end
  return members
end

local function load_user(name)
  local user = users[name]
  if user then return user end
  local stored = call('HGET', K.users, name)
  if stored then
    stored = cjson.decode(stored)
    user = { held = stored[1], waiting = stored[2], served = stored[3], heads = stored[4], sizes = stored[5] }
  else
    local served = pool.order == 'fair' and call('ZSCORE', K.served, name)
    user = { held = 0, waiting = 0, served = served and string.format('%d', tonumber(served)) or '0000000000000000', heads = {}, sizes = {} }
  end
  user.members, users[name] = ranked_members(name, user), user
  return user
end

-- Brings K.ready and K.rotation in line with the users whose tickets changed.
local function settle()
  for name, user in pairs(unsettled) do
    for subqueue, head in pairs(user.heads) do
      if not head then -- it has left
        user.heads[subqueue] = string.sub(starting_with(K.subqueues, name .. '\t' .. subqueue, '1')[1], #name + #subqueue + 3)
      end
    end
    local members = ranked_members(name, user)
    for member, key in pairs(user.members) do
      if not members[member] then call('ZREM', key, member) end
    end
    for member, key in pairs(members) do
      if not user.members[member] then call('ZADD', key, '0', member) end
    end
    user.members, user.changed, unsettled[name] = members, true, nil
  end
end

local function save_users()
  for name, user in pairs(users) do
    if user.changed and user.held + user.waiting == 0 then
      call('HDEL', K.users, name)
    elseif user.changed then
      call('HSET', K.users, name, cjson.encode({ user.held, user.waiting, user.served, user.heads, user.sizes }))
    end
  end
end

---------------------------------------------------------------------------- tickets

local OPTIONAL_FIELDS = { 'priority', 'within', 'proxy', 'proxied', 'paid_at', 'lender', 'borrower', 'own_model', 'overflow' }

local tickets = {}

local function offer(id)
  pool.offers = pool.offers or {}
  pool.offers[id] = true
end

-- Every count moves here, and only with a ticket entering or leaving the indexes.
-- Gives the ticket's user, unless it is a borrower, which takes no slot of the pool's.
local function count(t, step)
  local field, name = t.state == 'waiting' and 'waiting' or 'held', counted_model(t)
  if t.state ~= 'borrowing' or t.own_model then
    local model = pool.models[name] or { held = 0, waiting = 0 }
    model[field] = model[field] + step
    pool.models[name] = model.held + model.waiting > 0 and model or nil
  end
  if t.proxy == 'team' and field == 'held' then
    local requests = (pool.team_requests or 0) + step
    pool.team_requests = requests > 0 and requests or nil
  end
  if t.state == 'borrowing' then return nil end
  local user = load_user(t.user)
  pool[field], user[field], unsettled[t.user] = pool[field] + step, user[field] + step, user
  return user
end

-- The caller saves the ticket afterwards, since this may change it.
local function index(t)
  -- Each model in use costs every grant a look. Those past the limit have no cap, so they can share one.
  t.overflow = not pool.models[t.model] and not settings.models[t.model] and not (pool.learned and pool.learned[t.model])
    and size(pool.models) >= KEEP.models and '1' or nil
  local user = count(t, 1)
  if t.state ~= 'waiting' then
    if user then call('ZADD', K.holders, t.granted, t.user .. '\t' .. t.id) end
    return
  end
  local subqueue, key = subqueue_of(t), sort_key(t)
  call('ZADD', K.queue, '0', key)
  call('ZADD', K.subqueues, '0', t.user .. '\t' .. subqueue .. '\t' .. key)
  local head = user.heads[subqueue]
  if head == nil or head and key < head then user.heads[subqueue] = key end
  user.sizes[subqueue] = (user.sizes[subqueue] or 0) + 1
  if t.within then
    call('ZADD', K.subqueues, '0', BORROWERS .. t.within .. '\t' .. key)
    offer(t.within)
  end
end

local function unindex(t)
  local user = count(t, -1)
  if t.state ~= 'waiting' then
    if user then call('ZREM', K.holders, t.user .. '\t' .. t.id) end
    return
  end
  local subqueue, key = subqueue_of(t), sort_key(t)
  call('ZREM', K.queue, key)
  call('ZREM', K.subqueues, t.user .. '\t' .. subqueue .. '\t' .. key)
  if user.heads[subqueue] == key then user.heads[subqueue] = false end
  user.sizes[subqueue] = user.sizes[subqueue] - 1
  if user.sizes[subqueue] == 0 then user.heads[subqueue], user.sizes[subqueue] = nil, nil end
  if t.within then call('ZREM', K.subqueues, BORROWERS .. t.within .. '\t' .. key) end
end

local function save(t)
  local stored = t.state .. '\t' .. pool.build .. '\t' .. t.place .. '\t' .. t.arrived .. '\t' .. t.granted
    .. '\t' .. t.user_cap .. '\t' .. t.caller .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label
  for i = 1, #OPTIONAL_FIELDS do
    local name = OPTIONAL_FIELDS[i]
    if t[name] then stored = stored .. '\t' .. name .. '=' .. t[name] end
  end
  call('HSET', K.tickets, t.id, stored)
end

local function start_lease(id)
  call('ZADD', K.leases, lease_end, id)
  if now + flags.lease < pool.next_lapse_at then pool.next_lapse_at = now + flags.lease end
end

-- Gives the ticket, or false. One that a rebuild has not reached yet is indexed now.
local function load(id)
  local t = tickets[id]
  if t ~= nil then return t end
  t = call('HGET', K.tickets, id)
  if t then
    local state, build, place, arrived, granted, user_cap, caller, user, model, label, optional =
      string.match(t, '(%a+)\t(%d+)\t(%d+)\t(%d+)\t(%d*)\t(%d+)\t(%w*)\t([^\t]*)\t([^\t]*)\t([^\t]*)(.*)')
    t = { id = id, state = state, place = place, arrived = arrived, granted = granted,
      user_cap = user_cap, caller = caller, user = user, model = model, label = label }
    if optional ~= '' then
      for name, value in string.gmatch(optional, '\t([%a_]+)=([^\t]*)') do t[name] = value end
    end
    if build ~= pool.build then
      index(t)
      save(t)
      if not call('ZSCORE', K.leases, id) then start_lease(id) end
    end
  end
  tickets[id] = t
  return t
end

local function describe(t)
  return t.id .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label .. '\t' .. t.arrived .. '\t' .. t.granted
end

local function marker(id)
  local stored = call('HGET', K.markers, id) or call('HGET', K.old_markers, id)
  if not stored then return nil end
  local reason, at = string.match(stored, '(.-)\t(.*)')
  return now - tonumber(at) < KEEP.markers_ms and reason or nil
end

local function mark(id, reason)
  call('HSET', K.markers, id, reason .. '\t' .. now_text)
  pool.marker_count = pool.marker_count + 1
end

-- Moves a ticket to a state other than waiting. A borrower comes with its lender.
local function move(t, state, lender)
  unindex(t)
  t.state, t.lender, t.own_model = state, nil, nil
  if lender then
    if t.model == '' then t.model = lender.model end
    t.lender, t.own_model, lender.borrower = lender.id, t.model ~= lender.model and '1' or nil, t.id
    if t.proxy then lender.proxied = '1' end
    save(lender)
  end
  index(t)
  save(t)
end

-- Lets a waiter start. `event` is granted or adopted. With a lender, it takes no slot.
local function admit(t, event, lender)
  t.granted = stamp()
  move(t, lender and 'borrowing' or event == 'granted' and 'held' or 'adopted', lender)
  if pool.order == 'fair' and not lender then
    load_user(t.user).served = t.granted
    call('ZADD', K.served, t.granted, t.user)
  end
  emit(event, t.id, t.arrived)
  if event == 'granted' and not lender then journal[#journal + 1] = 'granted\t' .. t.user .. '\t' .. t.arrived .. '\t' .. t.granted end
end

local function finish(t, reason)
  local borrower = t.borrower and load(t.borrower)
  if borrower and reason == 'evicted' then
    finish(borrower, reason)
    borrower = nil
  end
  if t.state == 'held' or t.state == 'adopted' then
    -- A borrower that inherits the slot counts from its own grant.
    journal[#journal + 1] = 'held\t' .. t.user .. '\t' .. t.granted .. '\t' .. (borrower and borrower.granted or now_text .. '000')
  end
  local lender = t.lender and load(t.lender)
  if borrower then -- its work goes on, so it inherits the slot, or the loan
    move(borrower, t.state, lender)
  elseif lender then
    lender.borrower = nil
    save(lender)
    offer(lender.id)
  end
  unindex(t)
  call('HDEL', K.tickets, t.id)
  call('ZREM', K.leases, t.id)
  tickets[t.id] = false
  if reason ~= 'lapsed' then mark(t.id, reason) end
  if t.state ~= 'borrowing' then finished[#finished + 1] = reason .. '\t' .. now_text .. '\t' .. describe(t) end
  emit(reason, t.id, t.granted ~= '' and t.granted or '0')
end

--------------------------------------------------------------------------- recovery

local hears_client = ARGV[3] == '1'

-- Gives for how long clients have been heard from without a silence.
local function note_clients()
  local silent = math.abs(now - pool.heard_at) > KEEP.silence_ms
  if hears_client then pool.heard_at, pool.heard_since = now, silent and now or pool.heard_since end
  return silent and 0 or math.abs(now - pool.heard_since)
end

-- The pause is for holders that the pool has forgotten to call again, which they cannot do
-- while nobody gets through. So it counts down only while clients are heard from.
--   left_ms     what is left of it
--   began_at    when it began
--   counted_at  when it last counted down, if it has
--   ends_at     it ends then in any case, if that is set
--   dormant     no client has come for a while, so the pool is idle until one does
local function start_pause(ms)
  if ms <= 0 then return end
  pool.pause, changed = { left_ms = math.max(ms, pool.pause and pool.pause.left_ms or 0), began_at = now }, true
end

local function count_pause_down()
  local pause = pool.pause
  if hears_client then
    pause.left_ms = pause.left_ms - math.min(math.abs(now - (pause.counted_at or now)), KEEP.silence_ms)
    pause.counted_at = now
  end
  local dormant = math.abs(now - (pause.counted_at or pause.began_at)) >= flags.recovery or nil
  if dormant ~= pause.dormant then pause.dormant, changed = dormant, true end
  if pause.left_ms <= 0 or pause.ends_at and now >= pause.ends_at then pool.pause, changed = nil, true end
end

local function live_keys() return call('EXISTS', K.tickets, K.leases, K.holders, K.queue, K.subqueues, K.ready, K.rotation, K.users) end

-- Throws away all that is derived. continue_rebuild() derives it again, a bounded part at a time.
local function start_rebuild()
  call('UNLINK', K.holders, K.queue, K.subqueues, K.ready, K.rotation, K.users)
  pool.build, pool.rebuild_cursor, pool.order, pool.user_cap = stamp(), '0', settings.order, settings.user_cap
  pool.held, pool.waiting, pool.models, pool.team_requests, pool.next_lapse_at = 0, 0, {}, nil, 0
  tickets, users, unsettled, changed = {}, {}, {}, true
end

local function continue_rebuild()
  local page = call('HSCAN', K.tickets, pool.rebuild_cursor, 'COUNT', '100')
  for i = 1, #page[2], 2 do load(page[2][i]) end
  pool.rebuild_cursor, changed = page[1] ~= '0' and page[1] or nil, true
  if pool.rebuild_cursor then budget = 0 end
end

-- A new epoch has every replica register its parked calls again.
local function notice_lost_state()
  local damaged = not record or interrupted or pool.live_keys ~= live_keys()
  local went_back = ARGV[5] == pool.epoch and tonumber(ARGV[6]) > pool.revision or tonumber(ARGV[5]) > tonumber(pool.epoch)
  if damaged or went_back or pool.replication_id ~= replication_id then
    pool.epoch, pool.replication_id, changed = stamp(), replication_id, true
    start_pause(flags.recovery)
    if pool.pause and not record then pool.pause.ends_at = flags.first_pause_ends_at end
  end
  if damaged or migrated then start_rebuild() end
end

local function follow_settings()
  changed = true
  -- One of the other models may just have got a cap.
  if pool.order ~= settings.order or pool.user_cap ~= settings.user_cap or pool.models[OTHER_MODELS] then start_rebuild() end
end

-- When everybody has been cut off, a holder's lease runs out though its work goes on, and
-- a waiter may be the first to get through again. So a holder that lapses is taken for
-- dead only once clients have been getting through for the length of a recovery pause.
local function lapse(heard_for_ms)
  if now < pool.next_lapse_at or budget <= 0 then return end
  local ids = call('ZRANGEBYSCORE', K.leases, '-inf', now_text, 'LIMIT', '0', budget)
  for _, id in ipairs(ids) do
    local t = load(id)
    if t then finish(t, 'lapsed') else call('ZREM', K.leases, id) end
    if t and t.state ~= 'waiting' then start_pause(flags.recovery - heard_for_ms) end
  end
  budget = budget - #ids
  pool.next_lapse_at = tonumber(call('ZRANGE', K.leases, '0', '0', 'WITHSCORES')[2]) or now + KEEP.idle_ms
end

---------------------------------------------------------------------------- history

local function trim_history()
  if #finished > 0 then
    call('LPUSH', K.recent, unpack(finished, math.max(1, #finished - KEEP.recent + 1)))
    call('LTRIM', K.recent, '0', KEEP.recent - 1)
  end
  if pool.marker_count >= KEEP.markers or now - pool.markers_rotated_at >= KEEP.markers_ms then
    call('UNLINK', K.old_markers)
    if call('EXISTS', K.markers) == 1 then call('RENAME', K.markers, K.old_markers) end
    pool.marker_count, pool.markers_rotated_at = 0, now
  end
  if pool.order == 'fair' and call('ZCARD', K.served) > KEEP.served then
    call('ZREMRANGEBYRANK', K.served, '0', '99')
  end
end

-- An entry is also written when the queue has grown, and once in each minute with tickets, for the peaks.
local function write_journal()
  local new_minute = math.floor(now / 60000) ~= math.floor(pool.swept_at / 60000) and pool.held + pool.waiting > 0
  if redis_full or not (journal[2] or journal.throttled > 0 or pool.waiting > journal.waiting or new_minute) then return end
  local limit
  for _, l in pairs(pool.learned or {}) do limit = lower(limit, l.limit and l.limit - (l.probe and 1 or 0)) end
  journal[1] = string.format('%s\t%d\t%d\t%d\t%d\t%d', now_text, math.max(journal.held, pool.held),
    math.max(journal.waiting, pool.waiting), settings.cap, limit or 0, journal.throttled)
  -- Usage matters less than grants, so a damaged journal stops nothing.
  local length = redis.pcall('LPUSH', K.journal, table.concat(journal, '\n'))
  if type(length) == 'number' and length > KEEP.journal then call('LTRIM', K.journal, '0', KEEP.journal - 1) end
end

local asked_to_retire, removed = false, false

-- An unused pool keeps only its record, and that for a month, so that its next use pays no pause.
local function retire()
  if not asked_to_retire and now - pool.changed_at < KEEP.idle_ms then return false end
  if pool.held + pool.waiting > 0 or pool.rebuild_cursor or size(pool.stored) > 1 or next(pool.stored.models) then return false end
  call('UNLINK', K.served, K.recent, K.markers, K.old_markers)
  return true
end

--------------------------------------------------------------------------- granting

-- include learning.lua

-- Each of these gives why no ticket can be granted, if so, as why_waiting does.
local function pool_obstacle()
  local reason = settings.paused and 'paused'
    or (pool.pause or pool.rebuild_cursor) and 'recovering'
    or pool.held >= settings.cap and 'pool_full'
  return reason, settings.cap, pool.held
end

local function model_obstacle(model)
  local cap, held, l = settings.models[model], pool.models[model].held, learned_of(model)
  if l and l.cool_until then return 'cooling_down', configured_cap(model), held, l.cool_until - now end
  if cap and held >= cap then return 'model_full', cap, held end
  -- At the limit there is room for one more, as a probe, unless it is too soon for that.
  if l and l.limit and held >= l.limit + (pending(l.probe_at) and 0 or 1) then return 'learned_limit', l.limit, held, configured_cap(model) end
  return false
end

-- Gives the microseconds until the rate allows a grant, or false if it does now.
local function rate_wait()
  local wait = settings.interval_us and pool.rate_used and tonumber(pool.rate_used) + settings.interval_us - now_us
  return wait and wait > 0 and wait <= settings.interval_us and wait -- any longer, and the clock has gone back
end

local function next_in_order()
  local best
  for model, use in pairs(pool.models) do
    local first = use.waiting > 0 and not model_obstacle(model) and starting_with(K.ready, model, '1')[1]
    first = first and string.sub(first, #model + 2)
    if first and (not best or first < best) then best = first end
  end
  return best and load((read_sort_key(best)))
end

local function free_lender(id)
  local lender = id and load(id)
  return lender and lender.state ~= 'waiting' and not (lender.borrower and load(lender.borrower)) and lender or nil
end

-- `paid_at` is set if the lender's grant has used the rate for the same request.
local function grant_to(t, lender, paid_at)
  if paid_at then lender.paid_at = nil end
  if settings.interval_us then t.paid_at = paid_at or now_text end
  admit(t, 'granted', lender)
  if pool.learned then note_grant(t) end
  if settings.interval_us and not paid_at then
    -- A grant that is up to 2 ms late does not put off the next, or a fast rate would never be reached.
    local on_time = tonumber(pool.rate_used or 0) + settings.interval_us
    pool.rate_used = string.format('%d', on_time <= now_us and math.max(on_time, now_us - 2000) or now_us)
  end
end

-- A holder lends its slot to one of the tickets within it at a time. The slot is taken
-- already, so what can stand in the way is the rate, a cool-down, or another model's limit.
--
-- A proxy's ticket is for the request that its lender has just been granted for, so the two use
-- the rate once. That is only for a moment, or grants could be saved up for a burst.
--
-- A --team proxy's caller may have made its lender up, since a renew adopts any id. So such a
-- loan also needs a pool that grants, and fewer requests in those proxies than the cap.
local function lend()
  local offers, firsts = pool.offers, {}
  pool.offers = nil
  for id in pairs(offers) do
    local first = free_lender(id) and starting_with(K.subqueues, BORROWERS .. id, '1')[1]
    if first then firsts[#firsts + 1] = string.sub(first, #id + 3) end
  end
  table.sort(firsts)
  for _, key in ipairs(firsts) do
    local t = load((read_sort_key(key)))
    local lender, obstacle = load(t.within), pool.rebuild_cursor or model_obstacle(counted_model(t))
    local paid_at = t.proxy and lender.paid_at and math.abs(now - tonumber(lender.paid_at)) <= KEEP.paid_ms and lender.paid_at
    local barred = t.proxy == 'team'
      and (settings.paused or pool.pause or pool.rebuild_cursor or (pool.team_requests or 0) >= settings.cap)
    if barred or not paid_at and rate_wait() or obstacle == 'cooling_down' or obstacle and t.model ~= lender.model then
      offer(lender.id)
    else
      grant_to(t, lender, paid_at)
    end
  end
end

-- The only place that grants.
local function grant()
  if pool.offers then lend() end
  settle()
  while budget > 0 and not pool_obstacle() and not rate_wait() do
    local t = next_in_order()
    if not t then return end
    grant_to(t)
    settle()
    budget = budget - 1
  end
end

-- Gives the microseconds until the passing of time alone may allow a grant, or 0.
local function next_grant_due()
  local due = pool.waiting > 0 and rate_wait()
  for _, l in pairs(pool.learned or {}) do due = lower(due, l.cool_until and l.cool_until * 1000 - now_us) end
  return due or 0
end

---------------------------------------------------------------------------- answers

-- Gives a row: the reason why a ticket waits, the cap in question, its slots in use, and a
-- detail: the milliseconds of a cool-down, the cap above a learned limit, the rate, or nothing.
local function why_waiting(t)
  local reason, cap, held, detail = pool_obstacle()
  if not reason then reason, cap, held, detail = model_obstacle(counted_model(t)) end
  if not reason then
    local user = load_user(t.user)
    held, cap = user.held, select(2, read_sort_key(user.heads[subqueue_of(t)]))
    reason = held >= cap and 'user_cap'
  end
  if not reason then
    -- With no rate in its way either, this execution's budget is spent, and the next will grant.
    reason, cap, held, detail = rate_wait() and 'rate' or 'pool_full', settings.cap, pool.held, settings.rate
  end
  return reason .. '\t' .. cap .. '\t' .. held .. '\t' .. (detail or '')
end

-- include listing.lua

-- An adopted ticket that fits under every cap becomes an ordinary holder, so that
-- lowering a cap later does not ask it to give way.
local function still_over(t)
  local model_cap, _, user_cap = settings.models[counted_model(t)], read_sort_key(sort_key(t))
  if pool.held > settings.cap or model_cap and pool.models[t.model].held > model_cap or load_user(t.user).held > user_cap then
    return true
  end
  if not pool.rebuild_cursor then
    t.state = 'held'
    save(t)
  end
  return false
end

local function status(id, parks, adopted)
  local t = load(id)
  if not t then return 'finished\t' .. marker(id) end
  if t.state ~= 'waiting' then
    local over = t.state == 'adopted' and still_over(t)
    return 'held\t' .. t.place .. (over and '\t1' or '\t0') .. (adopted and '\t1' or '\t0')
  end
  if parks then return 'parked\t' .. t.place end
  settle() -- in a rebuild, loading the ticket may have indexed it
  return 'waiting\t' .. t.place .. '\t' .. position(t) .. '\t' .. why_waiting(t)
end

------------------------------------------------------------------------------ calls
-- Each gives its answer, or a function that gives it once the grants are made.

local calls = {}

-- Acquire, or with adopt, renew. `caller` names this call for cut(). `owner`, unless empty,
-- is the only user whose tickets it may touch. `mode` is one of:
--   answer   The client has just called, and is answered now.
--   park     The client has just called, and will be kept waiting, so no position is worked out.
--   recheck  A call that has been parked for a while looks again. Its client may have gone
--            silent since, so this restarts no lease, unless it has to undo a cut.
local function register(adopt, id, caller, owner, mode, place, user_cap, user, model, label, priority, within, proxy)
  local t = load(id)
  if t then
    if owner ~= '' and owner ~= t.user then return 'refused\towner' end
    if mode ~= 'recheck' or t.caller == '' then
      t.caller = caller
      save(t)
      start_lease(id)
    end
  else
    local reason = marker(id)
    if reason then return 'finished\t' .. reason end
    -- Work that is running is counted whatever the limits: refusing would not stop it.
    local use = load_user(user)
    reason = not adopt and (redis_full and 'redis_full'
      or pool.held + pool.waiting >= flags.max_tickets and 'pool_tickets'
      or use.held + use.waiting >= flags.max_user_tickets and 'user_tickets')
    if reason then return 'refused\t' .. reason end
    local outer = within ~= '' and owner ~= '' and load(within)
    local arrived = stamp()
    t = { id = id, state = 'waiting', place = place ~= '' and place or arrived, arrived = arrived, granted = '',
      user_cap = user_cap, caller = caller, user = user, model = model, label = label }
    if priority ~= '' then t.priority = priority end
    if proxy ~= '' then t.proxy = proxy end
    -- A --team proxy's ticket has its caller's name, but its slot is in use, and not theirs to lend.
    if within ~= '' and not (outer and (outer.user ~= owner or outer.proxy == 'team')) then t.within = within end
    tickets[id], changed = t, true
    index(t)
    save(t)
    start_lease(id)
  end
  local adopted = adopt and t.state == 'waiting'
  if adopted then
    admit(t, 'adopted', free_lender(t.within))
    offer(id) -- after a loss, tickets within it may have come back first
  end
  return function() return status(id, mode == 'park', adopted) end
end

function calls.acquire(...) return register(false, ...) end
function calls.renew(...) return register(true, ...) end

-- `retry_ms` is empty unless the provider refused the request. The marker makes that count once.
function calls.release(id, owner, model, retry_ms)
  local t = load(id)
  if t and owner ~= '' and owner ~= t.user then return 'refused\towner' end
  local reason = not t and marker(id)
  if reason then return 'finished\t' .. reason end
  local holder = t and t.state ~= 'waiting' and t or nil
  local counts = not (t and t.proxied)
  if counts and retry_ms ~= '' then
    emit('throttled', id, '0')
    journal.throttled = journal.throttled + 1
    note_outcome(t and counted_model(t) or model, holder, tonumber(retry_ms))
  elseif counts and holder and pool.learned then
    note_outcome(counted_model(t), holder)
  end
  reason = holder and 'released' or 'cancelled'
  if t then finish(t, reason) else mark(id, reason) end -- a release may overtake its acquire
  return 'finished\t' .. reason
end

-- Shortens a lease to the grace, because the latest call for its ticket has hung up.
--
-- That call only looks the latest when replica A stalls before it sends the call here, the
-- client gives up and parks on B, and then A wakes, sends the call and cuts. The client is
-- alive, so the event below has B recheck its parked call, which restores the lease.
function calls.cut(id, caller)
  local t = load(id)
  if t and t.caller == caller then
    call('ZADD', K.leases, 'LT', now + flags.grace, id)
    pool.next_lapse_at, t.caller = math.min(pool.next_lapse_at, now + flags.grace), ''
    save(t)
    emit('cut', id, '0')
  end
  return ''
end

-- Ends the ticket `id` or, if that is empty, all of a user's. Their waiters go first, so
-- that none of them is granted between two executions.
function calls.evict(id, user, dry_run)
  if id ~= '' then
    local t = load(id)
    if t and dry_run == '0' then finish(t, 'evicted') end
    return t and '1\t0\t' .. t.user or '0\t0\t'
  end
  if dry_run == '1' then return load_user(user).held + load_user(user).waiting .. '\t0\t' .. user end
  local evicted = 0
  local function evict_among(members)
    for _, member in ipairs(members) do
      if budget > 0 and string.sub(member, 1, #user + 1) == user .. '\t' then
        finish(load(string.match(member, '[^\t]*$')), 'evicted')
        evicted, budget = evicted + 1, budget - 1
      end
    end
  end
  if budget > 0 then evict_among(starting_with(K.subqueues, user, budget)) end
  if budget > 0 then evict_among(call('ZRANGE', K.holders, '0', '-1')) end
  return evicted .. ((budget <= 0 or pool.rebuild_cursor) and '\t1\t' or '\t0\t') .. user
end

function calls.set(changes)
  local stored = overlay(overlay({}, pool.stored), cjson.decode(changes))
  if size(stored.models) > KEEP.models then return 'refused\tmodels' end
  stored.paused = stored.paused or nil -- a resumed pool has nothing to remember
  if math.abs(now_us - tonumber(pool.epoch)) < KEEP.early_ms * 1000 then
    pool.early = pool.early or { since = pool.epoch, stored_at = pool.stored_at, changes = {} }
    if #pool.early.changes < KEEP.early then table.insert(pool.early.changes, changes) end
  end
  pool.stored, pool.stored_at = stored, stamp()
  settings = merge_settings(stored)
  follow_settings()
  if pool.learned then update_learned() end
  return function() return listing(0) end
end

-- The pool is then like one that has long been unused, so each replica drops it.
function calls.remove()
  if pool.held + pool.waiting > 0 or pool.rebuild_cursor then return 'refused\ttickets' end
  pool.stored, pool.stored_at, pool.early, pool.learned, removed = { models = {} }, stamp(), nil, nil, true
  settings = merge_settings(pool.stored)
  follow_settings()
  return ''
end

function calls.list(limit)
  return function() return listing(tonumber(limit)) end
end

function calls.retire()
  asked_to_retire = true
  return ''
end

-------------------------------------------------------------------------- execution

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
  reply[#reply + 1] = calls[ARGV[at]](unpack(ARGV, at + 2, last))
  at = last + 1
end

if pool.rebuild_cursor == '0' then continue_rebuild() end -- a call changed the settings
grant()
trim_history()
write_journal()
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
