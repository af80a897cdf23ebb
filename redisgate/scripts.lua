-- One execution of this script serves a batch of calls to one pool. It notices lost state,
-- lapses leases, applies the calls in order, makes every grant that the rules allow, and
-- only then answers. doc.go states the rules. Every call is safe to repeat.
--
-- Fields are joined by tabs and rows by newlines: Go lets neither into a field. Times that
-- end in _at or _until are Redis's clock in milliseconds. A stamp is that clock in
-- microseconds, as 16 digits, and is unique within the pool. It stays a string, because
-- `..` and cjson would round it to 14 digits.
--
-- ARGUMENTS
--   ARGV[1]    JSON: what the replica's flags say for this pool (scriptFlags in keys.go)
--   ARGV[2..]  for each call: its name, its number of arguments, its arguments
--
-- REPLY (reply.go reads it)
--   1  the header: epoch, revision, changed (0 or 1), now in microseconds, activity
--        activity is behind (execute again at once), busy, idle or retired
--   2  the events, a row each: kind, id, since
--        granted, adopted                       since is when the ticket arrived
--        released, cancelled, evicted, lapsed   since is when it was granted, or 0
--        cut                                    since is 0
--   3… an answer for each call
--        acquire, renew, release   held, place, over (0 or 1), adopted by this call (0 or 1)
--                                  parked, place
--                                  waiting, place, position, reason, cap, held
--                                  finished, reason
--        evict_id, evict_user      how many ended, whether to call again (0 or 1)
--        set, list                 see listing.lua
--        cut                       nothing
--        any of them               refused, why
--
-- WHAT IS STORED, in format 2. migrate.lua reads the formats before it.
--   The record, as JSON:
--     format              of everything below
--     stored              the settings that were changed while running (wire.Settings)
--     order               the order that the indexes were built for
--     order_agreed_at     when a replica last wanted that order
--     held, waiting       counts of tickets
--     models              model -> {held, waiting}, for the models that have tickets
--     stamp               the latest stamp
--     epoch               a stamp, renewed whenever the pool may have forgotten something
--     revision            counts the executions that changed a listing
--     changed_at          when the latest of them was
--     swept_at            when the latest execution of any kind was
--     replication_id      Redis's, at that time
--     live_keys           how many of the keys from tickets to users existed then
--     pause_until         the end of the recovery pause, while there is one
--     build               a stamp that names the present set of indexes
--     rebuild_cursor      where HSCAN has got to, while the indexes are incomplete
--     next_lapse_at       no lease ends before this
--     marker_count        markers in the newer generation
--     markers_rotated_at  when that generation began
--   A ticket: state, build, place, arrived, granted, user cap, caller, user, model, label
--     state    waiting, held, or adopted (held, and not yet seen to fit under the caps)
--     build    the set of indexes that has this ticket
--     place, arrived, granted   stamps; granted is empty for a waiter
--     caller   names the latest call for it, or is empty once that call has hung up
--     Any number of fields of the form name=value may follow. See OPTIONAL_FIELDS.
--   A sort key: place and arrived with nothing between them, user cap, id
--   A user, as JSON: [held, waiting, stamp of the last grant, {model: sort key of the head}]
--
-- A subqueue is one user's waiters for one model, and its head is the first of them.
--
-- Redis defines every function afresh on each execution, at a cost that grows with the
-- top-level names it uses. So the keys share one table and the bounds another, and what
-- is seldom needed is defined inside the function that needs it.

local K = {
  -- What is true.
  record = KEYS[1],       -- string
  tickets = KEYS[2],      -- hash: id -> ticket
  leases = KEYS[3],       -- sorted set: id, scored by when its lease lapses
  -- The indexes, which a rebuild derives from the tickets. The sets are ordered by member.
  holders = KEYS[4],      -- sorted set: user, id
  queue = KEYS[5],        -- sorted set: each waiter's sort key
  subqueues = KEYS[6],    -- sorted set: user, model, sort key
  ready = KEYS[7],        -- sorted set: model, then rank and sort key, of each head that its user cap allows
  users = KEYS[8],        -- hash: name -> user
  -- Bounded history.
  markers = KEYS[9],      -- hash: id -> reason, when
  old_markers = KEYS[10], -- hash: the generation before
  served = KEYS[11],      -- sorted set: user, scored by the stamp of their last grant under fair
  recent = KEYS[12],      -- list, newest first: reason, when, and the ticket as describe() gives it
}
local FORMAT = 2
local KEEP = { markers = 25000, markers_ms = 600000, served = 10000, recent = 20, models = 100, idle_ms = 3600000, unswept_ms = 1000 }

local call = redis.call
local flags = cjson.decode(ARGV[1])
local clock = call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)
local now_text, lease_end = string.format('%d', now), string.format('%d', now + flags.lease)

local record = call('GET', K.record)
local pool = record and cjson.decode(record)
  or { format = FORMAT, stored = { models = {} }, stamp = '0', revision = 0, marker_count = 0, markers_rotated_at = now, changed_at = now }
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

local function busy() return pool.held + pool.waiting > 0 or pool.pause_until end

--------------------------------------------------------------------------- settings

-- Lays one set of settings over another. False removes a setting, or a model's cap.
local function overlay(settings, changes)
  for name, value in pairs(changes) do
    if name ~= 'models' then settings[name] = value or nil end
  end
  if changes.models == false then settings.models = {} end
  for model, cap in pairs(changes.models or {}) do settings.models[model] = cap or nil end
  return settings
end

-- The settings in force: those that are stored, over the flags.
local settings
local function merge_settings() settings = overlay(overlay({ models = {} }, flags.settings), pool.stored) end

local function has_stored_settings() return size(pool.stored) > 1 or next(pool.stored.models) end

------------------------------------------------------------------------------ users

local function sort_key(t) return t.place .. t.arrived .. '\t' .. t.user_cap .. '\t' .. t.id end

-- Gives the id and the user cap. It also reads a member that ends with a sort key.
local function read_sort_key(key)
  local user_cap, id = string.match(key, '\t(%d+)\t([^\t]*)$')
  return id, tonumber(user_cap)
end

local users, unsettled = {}, {}

-- The rank goes before a sort key in K.ready, and is all that tells the two orders apart.
local function rank(user)
  return pool.order == 'fair' and string.format('%07d', user.held) .. user.served or ''
end

local function ready_member(user, model, head)
  local _, user_cap = read_sort_key(head)
  return user.held < user_cap and model .. '\t' .. rank(user) .. head or nil
end

local function load_user(name)
  local user = users[name]
  if user then return user end
  local stored = call('HGET', K.users, name)
  if stored then
    stored = cjson.decode(stored)
    user = { held = stored[1], waiting = stored[2], served = stored[3], heads = stored[4], ready = {} }
    for model, head in pairs(user.heads) do user.ready[model] = ready_member(user, model, head) end
  else
    local served = pool.order == 'fair' and call('ZSCORE', K.served, name)
    user = { held = 0, waiting = 0, served = served and string.format('%d', tonumber(served)) or '0000000000000000', heads = {}, ready = {} }
  end
  users[name] = user
  return user
end

-- Brings K.ready in line with the users whose tickets changed. A head of false has left.
local function settle()
  for name, user in pairs(unsettled) do
    for model, head in pairs(user.heads) do
      if not head then
        local first = user.waiting > 0 and starting_with(K.subqueues, name .. '\t' .. model, '1')[1]
        head = first and string.sub(first, #name + #model + 3) or nil
        user.heads[model] = head
      end
      local old, new = user.ready[model], head and ready_member(user, model, head)
      if old ~= new then
        if old then call('ZREM', K.ready, old) end
        if new then call('ZADD', K.ready, '0', new) end
        user.ready[model] = new
      end
    end
    user.changed, unsettled[name] = true, nil
  end
end

local function save_users()
  for name, user in pairs(users) do
    if user.changed and user.held + user.waiting == 0 then
      call('HDEL', K.users, name)
    elseif user.changed then
      call('HSET', K.users, name, cjson.encode({ user.held, user.waiting, user.served, user.heads }))
    end
  end
end

---------------------------------------------------------------------------- tickets

-- A ticket has these only when they are set, so a new one needs no migration.
local OPTIONAL_FIELDS = {}

local tickets = {}

-- Every count moves here, and only with a ticket entering or leaving the indexes.
local function count(t, field, step)
  local user, model = load_user(t.user), pool.models[t.model] or { held = 0, waiting = 0 }
  pool[field], user[field], model[field] = pool[field] + step, user[field] + step, model[field] + step
  pool.models[t.model] = model.held + model.waiting > 0 and model or nil
  unsettled[t.user] = user
  return user
end

local function index(t)
  if t.state ~= 'waiting' then
    count(t, 'held', 1)
    call('ZADD', K.holders, '0', t.user .. '\t' .. t.id)
    return
  end
  local heads, key = count(t, 'waiting', 1).heads, sort_key(t)
  call('ZADD', K.queue, '0', key)
  call('ZADD', K.subqueues, '0', t.user .. '\t' .. t.model .. '\t' .. key)
  local head = heads[t.model]
  if head == nil or head and key < head then heads[t.model] = key end
end

local function unindex(t)
  if t.state ~= 'waiting' then
    count(t, 'held', -1)
    call('ZREM', K.holders, t.user .. '\t' .. t.id)
    return
  end
  local heads, key = count(t, 'waiting', -1).heads, sort_key(t)
  call('ZREM', K.queue, key)
  call('ZREM', K.subqueues, t.user .. '\t' .. t.model .. '\t' .. key)
  if heads[t.model] == key then heads[t.model] = false end
end

local function save(t)
  local stored = t.state .. '\t' .. pool.build .. '\t' .. t.place .. '\t' .. t.arrived .. '\t' .. t.granted
    .. '\t' .. t.user_cap .. '\t' .. t.caller .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label
  for _, name in ipairs(OPTIONAL_FIELDS) do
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

-- Makes a waiter a holder. State is 'held' for a grant, or 'adopted'.
local function hold(t, state)
  unindex(t)
  t.state, t.granted = state, stamp()
  index(t)
  save(t)
  if pool.order == 'fair' then
    load_user(t.user).served = t.granted
    call('ZADD', K.served, t.granted, t.user)
  end
  emit(state == 'held' and 'granted' or state, t.id, t.arrived)
end

local function finish(t, reason)
  unindex(t)
  call('HDEL', K.tickets, t.id)
  call('ZREM', K.leases, t.id)
  tickets[t.id] = false
  if reason ~= 'lapsed' then mark(t.id, reason) end
  finished[#finished + 1] = reason .. '\t' .. now_text .. '\t' .. describe(t)
  emit(reason, t.id, t.granted ~= '' and t.granted or '0')
end

----------------------------------------------------------------------------- upkeep

local function live_keys() return call('EXISTS', K.tickets, K.leases, K.holders, K.queue, K.subqueues, K.ready, K.users) end

-- Throws away all that is derived. continue_rebuild() derives it again, a bounded part at a time.
local function start_rebuild()
  call('UNLINK', K.holders, K.queue, K.subqueues, K.ready, K.users)
  pool.build, pool.rebuild_cursor, pool.held, pool.waiting, pool.models, pool.next_lapse_at = stamp(), '0', 0, 0, {}, 0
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
  local replication_id = ''
  if not flags.embedded_at then
    local info = call('INFO', 'replication')
    replication_id = string.match(info, '^master_replid:(%x+)', (string.find(info, 'master_replid:', 1, true)))
  end
  local damaged = not record or interrupted or pool.live_keys ~= live_keys()
  -- A pause counts as having tickets: it is for holders that are yet to call.
  local unswept = record and busy() and math.abs(now - pool.swept_at) > KEEP.unswept_ms
  if damaged or unswept or pool.replication_id ~= replication_id then
    -- The embedded store loses a record only by starting empty, so that pause counts from then.
    pool.pause_until = (not record and flags.embedded_at or now) + flags.recovery
    pool.epoch, pool.replication_id, changed = stamp(), replication_id, true
  end
  if damaged or migrated then start_rebuild() end
  if pool.pause_until and now >= pool.pause_until then pool.pause_until, changed = nil, true end
end

-- While replicas disagree about --order, as in a rolling restart, the old order stays:
-- changing it back and forth would keep a long queue rebuilding for ever.
local function follow_order(at_once)
  if settings.order ~= pool.order and (at_once or pool.held + pool.waiting == 0 or now - pool.order_agreed_at > KEEP.unswept_ms) then
    pool.order = settings.order
    start_rebuild()
  end
  if settings.order == pool.order then pool.order_agreed_at = now end
end

local function lapse()
  if now < pool.next_lapse_at or budget <= 0 then return end
  local ids = call('ZRANGEBYSCORE', K.leases, '-inf', now_text, 'LIMIT', '0', budget)
  for _, id in ipairs(ids) do
    local t = load(id)
    if t then finish(t, 'lapsed') else call('ZREM', K.leases, id) end
  end
  budget = budget - #ids
  pool.next_lapse_at = tonumber(call('ZRANGE', K.leases, '0', '0', 'WITHSCORES')[2]) or now + KEEP.idle_ms
end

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

-- A long-idle pool keeps only its record, so that its next use pays no pause.
local function retire()
  if now - pool.changed_at < KEEP.idle_ms or busy() or has_stored_settings() then return false end
  call('UNLINK', K.served, K.recent)
  return true
end

--------------------------------------------------------------------------- granting

-- Gives the reason why nobody can be granted, if there is one.
local function closed()
  return settings.paused and 'paused'
    or (pool.pause_until or pool.rebuild_cursor) and 'recovering'
    or pool.held >= settings.cap and 'pool_full'
end

local function model_full(model)
  local cap = settings.models[model]
  return cap and pool.models[model].held >= cap
end

local function next_in_order()
  local best
  for model, use in pairs(pool.models) do
    local first = use.waiting > 0 and not model_full(model) and starting_with(K.ready, model, '1')[1]
    first = first and string.sub(first, #model + 2)
    if first and (not best or first < best) then best = first end
  end
  return best and load((read_sort_key(best)))
end

-- The only place that grants.
local function grant()
  settle()
  while budget > 0 and not closed() do
    local t = next_in_order()
    if not t then return end
    hold(t, 'held')
    settle()
    budget = budget - 1
  end
end

---------------------------------------------------------------------------- answers

-- Gives why a ticket waits, then the cap in question and its slots in use.
local function why_waiting(t)
  local reason = closed()
  if reason then return reason, settings.cap, pool.held end
  if model_full(t.model) then return 'model_full', settings.models[t.model], pool.models[t.model].held end
  local user = load_user(t.user)
  local _, cap = read_sort_key(user.heads[t.model])
  if user.held >= cap then return 'user_cap', cap, user.held end
  return 'pool_full', settings.cap, pool.held -- for a moment: this execution's budget is spent
end

-- include listing.lua

-- An adopted ticket that fits under every cap becomes an ordinary holder, so that
-- lowering a cap later does not ask it to give way.
local function still_over(t)
  local cap = settings.models[t.model]
  if pool.held > settings.cap or cap and pool.models[t.model].held > cap or load_user(t.user).held > tonumber(t.user_cap) then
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
  return 'waiting\t' .. t.place .. '\t' .. position(t) .. '\t' .. table.concat({ why_waiting(t) }, '\t')
end

------------------------------------------------------------------------------ calls
-- Each gives its answer, or a function that gives it once the grants are made.

local calls = {}

local function refusal(user, model, adopt)
  user = load_user(user)
  return redis_full and not adopt and 'redis_full'
    or pool.held + pool.waiting >= flags.max_tickets and 'pool_tickets'
    or user.held + user.waiting >= flags.max_user_tickets and 'user_tickets'
    or not pool.models[model] and size(pool.models) >= KEEP.models and 'models'
end

-- Acquire, or with adopt, renew. `caller` names this call for cut(). `owner`, unless empty,
-- is the only user whose ticket it may touch. `mode` is one of:
--   answer   The client has just called, and is answered now.
--   park     The client has just called, and will be kept waiting, so no position is worked out.
--   recheck  A call that has been parked for a while looks again. Its client may have gone
--            silent since, so this restarts no lease, unless it has to undo a cut.
local function register(adopt, id, caller, owner, mode, place, user_cap, user, model, label)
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
    reason = refusal(user, model, adopt)
    if reason then return 'refused\t' .. reason end
    local arrived = stamp()
    t = { id = id, state = 'waiting', place = place ~= '' and place or arrived, arrived = arrived, granted = '',
      user_cap = user_cap, caller = caller, user = user, model = model, label = label }
    tickets[id], changed = t, true
    index(t)
    save(t)
    start_lease(id)
  end
  local adopted = adopt and t.state == 'waiting'
  if adopted then hold(t, 'adopted') end
  return function() return status(id, mode == 'park', adopted) end
end

function calls.acquire(...) return register(false, ...) end
function calls.renew(...) return register(true, ...) end

function calls.release(id, owner)
  local t = load(id)
  if t and owner ~= '' and owner ~= t.user then return 'refused\towner' end
  local reason
  if t then
    reason = t.state == 'waiting' and 'cancelled' or 'released'
    finish(t, reason)
  else
    reason = marker(id)
    if not reason then mark(id, 'cancelled') end -- the release may have overtaken its acquire
  end
  return 'finished\t' .. (reason or 'cancelled')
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

function calls.evict_id(id)
  local t = load(id)
  if t then finish(t, 'evicted') end
  return t and '1\t0' or '0\t0'
end

-- Waiters go first, so that none of them is granted between two executions.
function calls.evict_user(user)
  local evicted = 0
  for _, key in ipairs({ K.subqueues, K.holders }) do
    for _, member in ipairs(budget > 0 and starting_with(key, user, budget) or {}) do
      finish(load(string.match(member, '[^\t]*$')), 'evicted')
      evicted, budget = evicted + 1, budget - 1
    end
  end
  return evicted .. ((budget <= 0 or pool.rebuild_cursor) and '\t1' or '\t0')
end

-- `changes` is JSON in which false stands for going back to the flag.
function calls.set(changes)
  changes = cjson.decode(changes)
  local stored = overlay(overlay({ models = {} }, pool.stored), changes)
  if size(stored.models) > KEEP.models then return 'refused\tmodels' end
  pool.stored, changed = stored, true
  merge_settings()
  if changes.order ~= nil then follow_order(true) end
  return function() return listing(0) end
end

function calls.list(limit)
  return function() return listing(tonumber(limit)) end
end

-------------------------------------------------------------------------- execution

merge_settings()
notice_lost_state()
follow_order(not record)
if pool.rebuild_cursor then continue_rebuild() end
lapse()

local reply, at = { '', '' }, 2
while ARGV[at] do
  local last = at + 1 + tonumber(ARGV[at + 1])
  reply[#reply + 1] = calls[ARGV[at]](unpack(ARGV, at + 2, last))
  at = last + 1
end

if pool.rebuild_cursor == '0' then continue_rebuild() end -- a call changed the order
grant()
trim_history()
for i = 3, #reply do
  if type(reply[i]) == 'function' then reply[i] = reply[i]() end
end

if changed then pool.revision, pool.changed_at = pool.revision + 1, now end
local retired = retire()
settle()
save_users()
pool.stamp, pool.swept_at, pool.live_keys = string.format('%d', last_stamp), now, live_keys()
call('SET', K.record, cjson.encode(pool))

local version = pool.epoch .. '\t' .. string.format('%d', pool.revision)
local activity = budget <= 0 and 'behind' or busy() and 'busy' or retired and 'retired' or 'idle'
reply[1] = version .. (changed and '\t1\t' or '\t0\t') .. string.format('%d', now_us) .. '\t' .. activity
reply[2] = table.concat(events, '\n')
-- A lone replica is spared its own messages. On a Cluster, NUMSUB counts one node's listeners only.
if changed and not flags.embedded_at and (flags.cluster or call('PUBSUB', 'NUMSUB', flags.channel)[2] > 1) then
  call('PUBLISH', flags.channel, flags.name .. '\t' .. version .. '\n' .. reply[2])
end
return reply
