-- One run of this script serves a batch of calls to one pool. It notices lost state,
-- lapses leases, applies the calls in order, makes every grant that the rules allow,
-- and only then answers. doc.go states the rules. Every call is safe to repeat.
--
-- ARGV[1]   the replica's flags for this pool, as JSON
-- ARGV[2..] for each call: its name, its number of arguments, its arguments
-- reply     a header, the events (one a line), then one answer for each call
--
-- Fields are joined by tabs and rows by newlines: Go lets neither into a field.
-- A stamp is Redis's time in microseconds as 16 digits, unique within the pool. It
-- stays a string, because `..` and cjson would round it to 14 digits.

-- What is true.
local RECORD = KEYS[1]      -- string: JSON with the format, stored settings, counts and clocks
local TICKETS = KEYS[2]     -- hash: id -> ticket
local LEASES = KEYS[3]      -- sorted set: id, scored by the millisecond its lease lapses
-- What rebuild() derives from the tickets. The sets are ordered by member.
local HOLDERS = KEYS[4]     -- sorted set: user, id
local QUEUE = KEYS[5]       -- sorted set: each waiter's turn (place, arrival, user cap, id)
local LANES = KEYS[6]       -- sorted set: user, model, turn. A lane is one user's waiters for one model
local READY = KEYS[7]       -- sorted set: model, rank, turn, of each lane's head that its user cap allows
local USERS = KEYS[8]       -- hash: user -> JSON with counts and the head of each lane
-- Bounded history.
local MARKERS = KEYS[9]     -- hash: id -> reason, millisecond
local OLD_MARKERS = KEYS[10] -- hash: the generation before
local SERVED = KEYS[11]     -- sorted set: user, scored by the stamp of their last grant under fair
local RECENT = KEYS[12]     -- list: finished tickets, newest first

local FORMAT = 1
local MARKER_MS, MARKERS_KEPT, SERVED_KEPT, RECENT_KEPT = 600000, 25000, 10000, 20
local UNSWEPT_MS, RETIRE_MS, MAX_MODELS = 1000, 3600000, 100
local NEVER = '0000000000000000'

local call, format, match, concat = redis.call, string.format, string.match, table.concat
local tonumber, pairs = tonumber, pairs

local flags = cjson.decode(ARGV[1])
local clock = call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)
local now_text, lease_end = format('%d', now), format('%d', now + flags.lease)

local record = call('GET', RECORD)
local pool = record and cjson.decode(record)
  or { format = FORMAT, stored = { models = {} }, stamp = '0', rev = 0, marked = 0, rotated = now, changed = now }
if pool.format ~= FORMAT then
  return redis.error_reply('ERR this pool is stored in format ' .. pool.format .. '; upgrade capsvc to read it')
end

-- Redis does not undo a script that fails half way, so the record starts with a space
-- until this run is complete. That write also tells whether Redis is full. If it is, a
-- removal, even of nothing, has it allow the writes that follow.
local interrupted = record and string.sub(record, 1, 1) == ' '
local begun = redis.pcall('SET', RECORD, interrupted and record or ' ' .. (record or ''), 'XX')
local redis_full = begun and begun.err and match(begun.err, 'OOM')
if redis_full then call('ZREM', LEASES, '') end

local last_stamp = tonumber(pool.stamp)
local events, finished = {}, {}
local changed = false -- whether a listing would differ
local budget = 200    -- for work that no single call bounds; with none left, Go runs us again

local function stamp()
  last_stamp = last_stamp < now_us and now_us or last_stamp + 1
  return format('%d', last_stamp)
end

local function emit(kind, id, since)
  events[#events + 1] = kind .. '\t' .. id .. '\t' .. since
  changed = true
end

local function starting_with(key, prefix, limit)
  return call('ZRANGEBYLEX', key, '[' .. prefix .. '\t', '(' .. prefix .. '\n', 'LIMIT', '0', limit)
end

local function last_field(member) return match(member, '.*\t(.*)') end

local function busy() return pool.held + pool.waiting > 0 or pool.recovered end
local function pool_cap() return pool.stored.cap or flags.cap end
local function model_cap(model) return pool.stored.models[model] or flags.models[model] end

------------------------------------------------------------------------------ users

local users, unsettled = {}, {}

-- The rank goes before a turn in READY, and is all that tells the two orders apart.
local function rank(user)
  return pool.order == 'fair' and format('%07d', user.held) .. user.served or ''
end

local function turn_cap(turn) return tonumber(match(turn, '\t(%d+)')) end

local function ready_member(user, model, head)
  return user.held < turn_cap(head) and model .. '\t' .. rank(user) .. head or nil
end

local function load_user(name)
  local user = users[name]
  if user then return user end
  local stored = call('HGET', USERS, name)
  if stored then
    stored = cjson.decode(stored)
    user = { name = name, held = tonumber(stored[1]), waiting = tonumber(stored[2]), served = stored[3], heads = stored[4], ready = {} }
    for model, head in pairs(user.heads) do user.ready[model] = ready_member(user, model, head) end
  else
    local served = pool.order == 'fair' and call('ZSCORE', SERVED, name)
    user = { name = name, held = 0, waiting = 0, served = served and format('%d', tonumber(served)) or NEVER, heads = {}, ready = {} }
  end
  users[name] = user
  return user
end

-- Brings READY in line with the users whose tickets changed. A head of false has left.
local function settle()
  for name, user in pairs(unsettled) do
    for model, head in pairs(user.heads) do
      if not head then
        local first = user.waiting > 0 and starting_with(LANES, name .. '\t' .. model, '1')[1]
        head = first and string.sub(first, #name + #model + 3) or nil
        user.heads[model] = head
      end
      local old, new = user.ready[model], head and ready_member(user, model, head)
      if old ~= new then
        if old then call('ZREM', READY, old) end
        if new then call('ZADD', READY, '0', new) end
        user.ready[model] = new
      end
    end
    user.changed, unsettled[name] = true, nil
  end
end

local function save_users()
  for name, user in pairs(users) do
    if user.changed and user.held + user.waiting == 0 then
      call('HDEL', USERS, name)
    elseif user.changed then
      call('HSET', USERS, name, cjson.encode({ user.held, user.waiting, user.served, user.heads }))
    end
  end
end

---------------------------------------------------------------------------- tickets

local tickets = {}

local function turn_of(t) return t.place .. t.arrived .. '\t' .. t.user_cap .. '\t' .. t.id end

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
    call('ZADD', HOLDERS, '0', t.user .. '\t' .. t.id)
    return
  end
  local heads, turn = count(t, 'waiting', 1).heads, turn_of(t)
  call('ZADD', QUEUE, '0', turn)
  call('ZADD', LANES, '0', t.user .. '\t' .. t.model .. '\t' .. turn)
  local head = heads[t.model]
  if head == nil or head and turn < head then heads[t.model] = turn end
end

local function unindex(t)
  if t.state ~= 'waiting' then
    count(t, 'held', -1)
    call('ZREM', HOLDERS, t.user .. '\t' .. t.id)
    return
  end
  local heads, turn = count(t, 'waiting', -1).heads, turn_of(t)
  call('ZREM', QUEUE, turn)
  call('ZREM', LANES, t.user .. '\t' .. t.model .. '\t' .. turn)
  if heads[t.model] == turn then heads[t.model] = false end
end

local function save(t)
  call('HSET', TICKETS, t.id, t.state .. '\t' .. pool.build .. '\t' .. t.place .. '\t' .. t.arrived .. '\t' .. t.granted
    .. '\t' .. t.user_cap .. '\t' .. t.caller .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label)
end

local function start_lease(id)
  call('ZADD', LEASES, lease_end, id)
  if now + flags.lease < pool.due then pool.due = now + flags.lease end
end

-- Gives the ticket, or false. One that a rebuild has not reached yet is indexed now.
local function load(id)
  local t = tickets[id]
  if t ~= nil then return t end
  t = call('HGET', TICKETS, id)
  if t then
    local state, build, place, arrived, granted, user_cap, caller, user, model, label =
      match(t, '(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(.-)\t(.*)')
    t = { id = id, state = state, place = place, arrived = arrived, granted = granted,
      user_cap = user_cap, caller = caller, user = user, model = model, label = label }
    if build ~= pool.build then
      index(t)
      save(t)
      if not call('ZSCORE', LEASES, id) then start_lease(id) end
    end
  end
  tickets[id] = t
  return t
end

local function describe(t)
  return t.id .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label .. '\t' .. t.arrived .. '\t' .. t.granted
end

local function marker(id)
  local stored = call('HGET', MARKERS, id) or call('HGET', OLD_MARKERS, id)
  if not stored then return nil end
  local reason, at = match(stored, '(.-)\t(.*)')
  return now - tonumber(at) < MARKER_MS and reason or nil
end

local function mark(id, reason)
  call('HSET', MARKERS, id, reason .. '\t' .. now_text)
  pool.marked = pool.marked + 1
end

-- Makes a waiter a holder. State is 'held' for a grant, or 'adopted'.
local function hold(t, state)
  unindex(t)
  t.state, t.granted = state, stamp()
  index(t)
  save(t)
  if pool.order == 'fair' then
    load_user(t.user).served = t.granted
    call('ZADD', SERVED, t.granted, t.user)
  end
  emit(state == 'held' and 'granted' or state, t.id, t.arrived)
end

local function finish(t, reason)
  unindex(t)
  call('HDEL', TICKETS, t.id)
  call('ZREM', LEASES, t.id)
  tickets[t.id] = false
  if reason ~= 'lapsed' then mark(t.id, reason) end
  finished[#finished + 1] = reason .. '\t' .. now_text .. '\t' .. describe(t)
  emit(reason, t.id, t.granted)
end

----------------------------------------------------------------------------- upkeep

local function live_keys() return call('EXISTS', TICKETS, LEASES, HOLDERS, QUEUE, LANES, READY, USERS) end

-- Throws away all that is derived. scan() derives it again, a bounded part each run.
local function rebuild()
  call('UNLINK', HOLDERS, QUEUE, LANES, READY, USERS)
  pool.build, pool.cursor, pool.held, pool.waiting, pool.models, pool.due = stamp(), '0', 0, 0, {}, 0
  tickets, users, unsettled, changed = {}, {}, {}, true
end

local function scan()
  local page = call('HSCAN', TICKETS, pool.cursor, 'COUNT', '100')
  for i = 1, #page[2], 2 do load(page[2][i]) end
  pool.cursor, changed = page[1] ~= '0' and page[1] or nil, true
  if pool.cursor then budget = 0 end
end

-- A new epoch tells every replica to register its parked requests again.
local function notice_lost_state()
  local replid = flags.embedded_at and '' or match(call('INFO', 'replication'), 'master_replid:(%x+)')
  local damaged = not record or interrupted or pool.keys ~= live_keys()
  -- A pause counts as having tickets: it is for holders that are yet to be heard from.
  local unswept = record and busy() and math.abs(now - pool.swept) > UNSWEPT_MS
  if damaged or unswept or pool.replid ~= replid then
    -- The embedded store loses a record only by starting empty, so that pause runs from then.
    pool.recovered = (not record and flags.embedded_at or now) + flags.recovery
    pool.epoch, pool.replid, changed = stamp(), replid, true
  end
  if damaged then rebuild() end
  if pool.recovered and now >= pool.recovered then pool.recovered, changed = nil, true end
end

-- While replicas disagree about --order, as in a rolling restart, the old order stays:
-- changing it back and forth would keep a long queue rebuilding for ever.
local function follow_order(at_once)
  local wanted = pool.stored.order or flags.order
  if wanted ~= pool.order and (at_once or pool.held + pool.waiting == 0 or now - pool.agreed > UNSWEPT_MS) then
    pool.order = wanted
    rebuild()
  end
  if wanted == pool.order then pool.agreed = now end
end

-- pool.due is never later than the first lease's end, so most runs need not look.
local function lapse()
  if now < pool.due or budget <= 0 then return end
  local ids = call('ZRANGEBYSCORE', LEASES, '-inf', now_text, 'LIMIT', '0', budget)
  for _, id in ipairs(ids) do
    local t = load(id)
    if t then finish(t, 'lapsed') else call('ZREM', LEASES, id) end
  end
  budget = budget - #ids
  pool.due = tonumber(call('ZRANGE', LEASES, '0', '0', 'WITHSCORES')[2]) or now + RETIRE_MS
end

local function trim_history()
  if #finished > 0 then
    call('LPUSH', RECENT, unpack(finished, math.max(1, #finished - RECENT_KEPT + 1)))
    call('LTRIM', RECENT, '0', RECENT_KEPT - 1)
    finished = {}
  end
  if pool.marked >= MARKERS_KEPT or now - pool.rotated >= MARKER_MS then
    call('UNLINK', OLD_MARKERS)
    if call('EXISTS', MARKERS) == 1 then call('RENAME', MARKERS, OLD_MARKERS) end
    pool.marked, pool.rotated = 0, now
  end
  if pool.order == 'fair' and call('ZCARD', SERVED) > SERVED_KEPT then
    call('ZREMRANGEBYRANK', SERVED, '0', '99')
  end
end

-- A long-idle pool keeps only its record, so that its next use pays no pause.
local function retire()
  local stored = pool.stored
  if now - pool.changed < RETIRE_MS or busy()
    or stored.cap or stored.order or stored.paused or next(stored.models) then
    return false
  end
  call('UNLINK', SERVED, RECENT)
  return true
end

--------------------------------------------------------------------------- granting

-- Gives the reason why nobody can be granted, if there is one.
local function closed()
  return pool.stored.paused and 'paused'
    or (pool.recovered or pool.cursor) and 'recovering'
    or pool.held >= pool_cap() and 'pool_full'
end

local function model_full(model)
  local cap = model_cap(model)
  return cap and pool.models[model].held >= cap
end

local function next_in_order()
  local best
  for model, use in pairs(pool.models) do
    local first = use.waiting > 0 and not model_full(model) and starting_with(READY, model, '1')[1]
    first = first and string.sub(first, #model + 2)
    if first and (not best or first < best) then best = first end
  end
  return best and load(last_field(best))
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
  if reason then return reason, pool_cap(), pool.held end
  if model_full(t.model) then return 'model_full', model_cap(t.model), pool.models[t.model].held end
  local user = load_user(t.user)
  local cap = turn_cap(user.heads[t.model])
  if user.held >= cap then return 'user_cap', cap, user.held end
  return 'pool_full', pool_cap(), pool.held -- for a moment: this run's budget ran out
end

-- Under fair the future depends on who releases first, so this is an estimate: the lanes
-- ranked before this one, and a round of all lanes for each ticket ahead in its own.
local function fair_position(t)
  local user, lane, turn = load_user(t.user), t.user .. '\t' .. t.model, turn_of(t)
  local ahead = call('ZLEXCOUNT', LANES, '[' .. lane .. '\t', '(' .. lane .. '\t' .. turn)
  local behind = call('ZLEXCOUNT', LANES, '(' .. lane .. '\t' .. turn, '(' .. lane .. '\n')
  local position = 1 + ahead * (call('ZCARD', READY) + (user.ready[t.model] and 0 or 1))
  for model in pairs(pool.models) do
    position = position + call('ZLEXCOUNT', READY, '[' .. model .. '\t', '(' .. model .. '\t' .. rank(user) .. user.heads[t.model])
  end
  return math.min(position, pool.waiting - behind)
end

local function position(t)
  return pool.order == 'fair' and fair_position(t) or call('ZRANK', QUEUE, turn_of(t)) + 1
end

-- An adopted ticket that fits under every cap becomes an ordinary holder, so that
-- lowering a cap later does not ask it to give way.
local function still_over(t)
  local cap = model_cap(t.model)
  if pool.held > pool_cap() or cap and pool.models[t.model].held > cap or load_user(t.user).held > tonumber(t.user_cap) then
    return true
  end
  if not pool.cursor then
    t.state = 'held'
    save(t)
  end
  return false
end

local function status(id, explain, adopted)
  local t = load(id)
  if not t then return 'finished\t' .. marker(id) end
  if t.state ~= 'waiting' then
    local over = t.state == 'adopted' and still_over(t)
    return 'held\t' .. t.place .. (over and '\t1' or '\t0') .. (adopted and '\t1' or '\t0')
  end
  if not explain then return 'waiting\t' .. t.place end
  return 'waiting\t' .. t.place .. '\t' .. position(t) .. '\t' .. concat({ why_waiting(t) }, '\t')
end

local function listing(limit)
  local stored = pool.stored
  local rows = { concat({ 'pool', pool_cap(), stored.cap and 1 or 0, pool.order, stored.order and 1 or 0,
    stored.paused and 1 or 0, (pool.recovered or pool.cursor) and 1 or 0, pool.held, pool.waiting }, '\t') }
  local models, model_count = {}, 0
  for _, named in ipairs({ flags.models, stored.models, pool.models }) do
    for model in pairs(named) do models[model] = pool.models[model] or { held = 0, waiting = 0 } end
  end
  for model, use in pairs(models) do
    rows[#rows + 1] = concat({ 'model', model, model_cap(model) or 0, stored.models[model] and 1 or 0, use.held, use.waiting }, '\t')
    model_count = model_count + (use.waiting > 0 and 1 or 0)
  end
  if limit == 0 then return concat(rows, '\n') end

  for _, member in ipairs(call('ZRANGE', HOLDERS, '0', limit - 1)) do
    rows[#rows + 1] = 'holder\t' .. describe(load(last_field(member)))
  end
  local listed = {}
  local function list_waiters(members)
    for i, member in ipairs(members) do
      local t = load(last_field(member))
      if not listed[t] then
        rows[#rows + 1] = 'waiter\t' .. (pool.order == 'fair' and fair_position(t) or i) .. '\t' .. why_waiting(t) .. '\t' .. describe(t)
        listed[t] = true
      end
    end
  end
  list_waiters(call('ZRANGE', QUEUE, '0', limit - 1))
  if pool.order == 'fair' and pool.waiting > limit then -- a lane's head may be next though it came last
    for model in pairs(pool.models) do list_waiters(starting_with(READY, model, math.ceil(limit / model_count))) end
  end
  for _, row in ipairs(call('LRANGE', RECENT, '0', limit - 1)) do rows[#rows + 1] = 'recent\t' .. row end
  return concat(rows, '\n')
end

------------------------------------------------------------------------------ calls
-- Each gives its answer, or a function that gives it once the grants are made.

local calls = {}

local function size(map)
  local n = 0
  for _ in pairs(map) do n = n + 1 end
  return n
end

local function refusal(user, model, adopt)
  user = load_user(user)
  return redis_full and not adopt and 'redis_full'
    or pool.held + pool.waiting >= flags.max_tickets and 'pool_tickets'
    or user.held + user.waiting >= flags.max_user_tickets and 'user_tickets'
    or not pool.models[model] and size(pool.models) >= MAX_MODELS and 'models'
end

-- Acquire, or with adopt, renew. `caller` names this request for cut(). `owner`, unless
-- empty, is the only user whose ticket it may touch. `mode` is 'park' if the request will
-- stay parked while it waits, so needs no position, and 'again' for a parked request that
-- looks again: that is no news of its client, so it restarts the lease only to undo a cut.
local function claim(adopt, id, caller, owner, mode, place, user_cap, user, model, label)
  local t = load(id)
  if t then
    if owner ~= '' and owner ~= t.user then return 'refused\towner' end
    if mode ~= 'again' or t.caller == '' then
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
  return function() return status(id, mode ~= 'park', adopted) end
end

function calls.acquire(...) return claim(false, ...) end
function calls.renew(...) return claim(true, ...) end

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

-- Two replicas can run a client's requests out of order, so that the one it abandoned
-- looks newest. The event has the live one, which is still parked, undo the cut.
function calls.cut(id, caller)
  local t = load(id)
  if t and t.caller == caller then
    call('ZADD', LEASES, 'LT', now + flags.grace, id)
    pool.due, t.caller = math.min(pool.due, now + flags.grace), ''
    save(t)
    emit('cut', id, '')
  end
  return ''
end

-- Both evictions give how many tickets they ended, and whether there may be more.
function calls.evict_id(id)
  local t = load(id)
  if t then finish(t, 'evicted') end
  return t and '1\t0' or '0\t0'
end

-- Waiters go first, so that none of them is granted between two runs.
function calls.evict_user(user)
  local evicted = 0
  for _, key in ipairs({ LANES, HOLDERS }) do
    for _, member in ipairs(budget > 0 and starting_with(key, user, budget) or {}) do
      finish(load(last_field(member)), 'evicted')
      evicted, budget = evicted + 1, budget - 1
    end
  end
  return evicted .. ((budget <= 0 or pool.cursor) and '\t1' or '\t0')
end

-- `patch` is JSON in which false stands for going back to the flag.
function calls.set(patch)
  patch = cjson.decode(patch)
  local stored, models = pool.stored, {}
  if patch.models ~= false then
    for _, caps in ipairs({ stored.models, patch.models or {} }) do
      for model, cap in pairs(caps) do models[model] = cap or nil end
    end
  end
  if size(models) > MAX_MODELS then return 'refused\tmodels' end
  for field, value in pairs(patch) do stored[field] = value or nil end
  stored.models, changed = models, true
  if patch.order ~= nil then follow_order(true) end
  return function() return listing(0) end
end

function calls.list(limit)
  return function() return listing(tonumber(limit)) end
end

-------------------------------------------------------------------------------- run

notice_lost_state()
follow_order(not record)
if pool.cursor then scan() end
lapse()

local reply, at = { '', '' }, 2
while ARGV[at] do
  local last = at + 1 + tonumber(ARGV[at + 1])
  reply[#reply + 1] = calls[ARGV[at]](unpack(ARGV, at + 2, last))
  at = last + 1
end

if pool.cursor == '0' then scan() end -- a call changed the order
grant()
trim_history()
for i = 3, #reply do
  if type(reply[i]) == 'function' then reply[i] = reply[i]() end
end

if changed then pool.rev, pool.changed = pool.rev + 1, now end
local retired = retire()
settle()
save_users()
pool.stamp, pool.swept, pool.keys = format('%d', last_stamp), now, live_keys()
call('SET', RECORD, cjson.encode(pool))

local version = pool.epoch .. '\t' .. format('%d', pool.rev)
local activity = budget <= 0 and 'behind' or busy() and 'busy' or retired and 'retired' or 'idle'
reply[1] = version .. (changed and '\t1\t' or '\t0\t') .. format('%d', now_us) .. '\t' .. activity
reply[2] = concat(events, '\n')
if changed then call('PUBLISH', flags.channel, flags.name .. '\t' .. version .. '\n' .. reply[2]) end
return reply
