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
--
-- Redis defines every function afresh on each run, at a cost that grows with the top-level
-- names it uses. That is why the keys share one table, and the bounds another.

local K = {
  -- What is true.
  record = KEYS[1],       -- string: JSON with the format, stored settings, counts and clocks
  tickets = KEYS[2],      -- hash: id -> ticket
  leases = KEYS[3],       -- sorted set: id, scored by the millisecond its lease lapses
  -- What a rebuild derives from the tickets. The sets are ordered by member.
  holders = KEYS[4],      -- sorted set: user, id
  queue = KEYS[5],        -- sorted set: each waiter's turn (place, arrival, user cap, id)
  lanes = KEYS[6],        -- sorted set: user, model, turn. A lane is one user's waiters for one model
  ready = KEYS[7],        -- sorted set: model, rank, turn, of each lane's head that its user cap allows
  users = KEYS[8],        -- hash: user -> JSON with counts and the head of each lane
  -- Bounded history.
  markers = KEYS[9],      -- hash: id -> reason, millisecond
  old_markers = KEYS[10], -- hash: the generation before
  served = KEYS[11],      -- sorted set: user, scored by the stamp of their last grant under fair
  recent = KEYS[12],      -- list: finished tickets, newest first
}
local FORMAT = 1
local KEEP = { markers = 25000, markers_ms = 600000, served = 10000, recent = 20, models = 100, idle_ms = 3600000, unswept_ms = 1000 }

local call = redis.call
local flags = cjson.decode(ARGV[1])
local clock = call('TIME')
local now_us = tonumber(clock[1]) * 1000000 + tonumber(clock[2])
local now = math.floor(now_us / 1000)
local now_text, lease_end = string.format('%d', now), string.format('%d', now + flags.lease)

local record = call('GET', K.record)
local pool = record and cjson.decode(record)
  or { format = FORMAT, stored = { models = {} }, stamp = '0', rev = 0, marked = 0, rotated = now, changed = now }
if pool.format ~= FORMAT then
  return redis.error_reply('ERR this pool is stored in format ' .. pool.format .. '; upgrade capsvc to read it')
end

-- Redis does not undo a script that fails half way, so the record starts with a space
-- until this run is complete. That write also tells whether Redis is full. If it is, a
-- removal, even of nothing, has it allow the writes that follow.
local interrupted = record and string.sub(record, 1, 1) == ' '
local begun = redis.pcall('SET', K.record, interrupted and record or ' ' .. (record or ''), 'XX')
local redis_full = begun and begun.err and string.match(begun.err, 'OOM')
if redis_full then call('ZREM', K.leases, '') end

local last_stamp = tonumber(pool.stamp)
local events, finished = {}, {}
local changed = false -- whether a listing would differ
local budget = 64     -- for work that no single call bounds; with none left, Go runs us again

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

local function last_field(member) return string.match(member, '^.*\t(.*)') end

local function busy() return pool.held + pool.waiting > 0 or pool.recovered end
local function pool_cap() return pool.stored.cap or flags.cap end
local function model_cap(model) return pool.stored.models[model] or flags.models[model] end

------------------------------------------------------------------------------ users

local users, unsettled = {}, {}

-- The rank goes before a turn in K.ready, and is all that tells the two orders apart.
local function rank(user)
  return pool.order == 'fair' and string.format('%07d', user.held) .. user.served or ''
end

local function turn_cap(turn) return tonumber(string.match(turn, '\t(%d+)')) end

local function ready_member(user, model, head)
  return user.held < turn_cap(head) and model .. '\t' .. rank(user) .. head or nil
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
        local first = user.waiting > 0 and starting_with(K.lanes, name .. '\t' .. model, '1')[1]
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
    call('ZADD', K.holders, '0', t.user .. '\t' .. t.id)
    return
  end
  local heads, turn = count(t, 'waiting', 1).heads, turn_of(t)
  call('ZADD', K.queue, '0', turn)
  call('ZADD', K.lanes, '0', t.user .. '\t' .. t.model .. '\t' .. turn)
  local head = heads[t.model]
  if head == nil or head and turn < head then heads[t.model] = turn end
end

local function unindex(t)
  if t.state ~= 'waiting' then
    count(t, 'held', -1)
    call('ZREM', K.holders, t.user .. '\t' .. t.id)
    return
  end
  local heads, turn = count(t, 'waiting', -1).heads, turn_of(t)
  call('ZREM', K.queue, turn)
  call('ZREM', K.lanes, t.user .. '\t' .. t.model .. '\t' .. turn)
  if heads[t.model] == turn then heads[t.model] = false end
end

local function save(t)
  call('HSET', K.tickets, t.id, t.state .. '\t' .. pool.build .. '\t' .. t.place .. '\t' .. t.arrived .. '\t' .. t.granted
    .. '\t' .. t.user_cap .. '\t' .. t.caller .. '\t' .. t.user .. '\t' .. t.model .. '\t' .. t.label)
end

local function start_lease(id)
  call('ZADD', K.leases, lease_end, id)
  if now + flags.lease < pool.due then pool.due = now + flags.lease end
end

-- Gives the ticket, or false. One that a rebuild has not reached yet is indexed now.
local function load(id)
  local t = tickets[id]
  if t ~= nil then return t end
  t = call('HGET', K.tickets, id)
  if t then
    local state, build, place, arrived, granted, user_cap, caller, user, model, label =
      string.match(t, '(%a+)\t(%d+)\t(%d+)\t(%d+)\t(%d*)\t(%d+)\t(%w*)\t([^\t]*)\t([^\t]*)\t(.*)')
    t = { id = id, state = state, place = place, arrived = arrived, granted = granted,
      user_cap = user_cap, caller = caller, user = user, model = model, label = label }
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
  emit(reason, t.id, t.granted)
end

----------------------------------------------------------------------------- upkeep

local function live_keys() return call('EXISTS', K.tickets, K.leases, K.holders, K.queue, K.lanes, K.ready, K.users) end

-- Throws away all that is derived. scan() derives it again, a bounded part each run.
local function rebuild()
  call('UNLINK', K.holders, K.queue, K.lanes, K.ready, K.users)
  pool.build, pool.cursor, pool.held, pool.waiting, pool.models, pool.due = stamp(), '0', 0, 0, {}, 0
  tickets, users, unsettled, changed = {}, {}, {}, true
end

local function scan()
  local page = call('HSCAN', K.tickets, pool.cursor, 'COUNT', '100')
  for i = 1, #page[2], 2 do load(page[2][i]) end
  pool.cursor, changed = page[1] ~= '0' and page[1] or nil, true
  if pool.cursor then budget = 0 end
end

-- A new epoch tells every replica to register its parked requests again.
local function notice_lost_state()
  local replid = ''
  if not flags.embedded_at then
    local info = call('INFO', 'replication')
    replid = string.match(info, '^master_replid:(%x+)', (string.find(info, 'master_replid:', 1, true)))
  end
  local damaged = not record or interrupted or pool.keys ~= live_keys()
  -- A pause counts as having tickets: it is for holders that are yet to be heard from.
  local unswept = record and busy() and math.abs(now - pool.swept) > KEEP.unswept_ms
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
  if wanted ~= pool.order and (at_once or pool.held + pool.waiting == 0 or now - pool.agreed > KEEP.unswept_ms) then
    pool.order = wanted
    rebuild()
  end
  if wanted == pool.order then pool.agreed = now end
end

-- pool.due is never later than the first lease's end, so most runs need not look.
local function lapse()
  if now < pool.due or budget <= 0 then return end
  local ids = call('ZRANGEBYSCORE', K.leases, '-inf', now_text, 'LIMIT', '0', budget)
  for _, id in ipairs(ids) do
    local t = load(id)
    if t then finish(t, 'lapsed') else call('ZREM', K.leases, id) end
  end
  budget = budget - #ids
  pool.due = tonumber(call('ZRANGE', K.leases, '0', '0', 'WITHSCORES')[2]) or now + KEEP.idle_ms
end

local function trim_history()
  if #finished > 0 then
    call('LPUSH', K.recent, unpack(finished, math.max(1, #finished - KEEP.recent + 1)))
    call('LTRIM', K.recent, '0', KEEP.recent - 1)
  end
  if pool.marked >= KEEP.markers or now - pool.rotated >= KEEP.markers_ms then
    call('UNLINK', K.old_markers)
    if call('EXISTS', K.markers) == 1 then call('RENAME', K.markers, K.old_markers) end
    pool.marked, pool.rotated = 0, now
  end
  if pool.order == 'fair' and call('ZCARD', K.served) > KEEP.served then
    call('ZREMRANGEBYRANK', K.served, '0', '99')
  end
end

-- A long-idle pool keeps only its record, so that its next use pays no pause.
local function retire()
  local stored = pool.stored
  if now - pool.changed < KEEP.idle_ms or busy()
    or stored.cap or stored.order or stored.paused or next(stored.models) then
    return false
  end
  call('UNLINK', K.served, K.recent)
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
    local first = use.waiting > 0 and not model_full(model) and starting_with(K.ready, model, '1')[1]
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
  local ahead = call('ZLEXCOUNT', K.lanes, '[' .. lane .. '\t', '(' .. lane .. '\t' .. turn)
  local behind = call('ZLEXCOUNT', K.lanes, '(' .. lane .. '\t' .. turn, '(' .. lane .. '\n')
  local position = 1 + ahead * (call('ZCARD', K.ready) + (user.ready[t.model] and 0 or 1))
  for model in pairs(pool.models) do
    position = position + call('ZLEXCOUNT', K.ready, '[' .. model .. '\t', '(' .. model .. '\t' .. rank(user) .. user.heads[t.model])
  end
  return math.min(position, pool.waiting - behind)
end

local function position(t)
  return pool.order == 'fair' and fair_position(t) or call('ZRANK', K.queue, turn_of(t)) + 1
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
  return 'waiting\t' .. t.place .. '\t' .. position(t) .. '\t' .. table.concat({ why_waiting(t) }, '\t')
end

local function listing(limit)
  local stored = pool.stored
  local rows = { table.concat({ 'pool', pool_cap(), stored.cap and 1 or 0, pool.order, stored.order and 1 or 0,
    stored.paused and 1 or 0, (pool.recovered or pool.cursor) and 1 or 0, pool.held, pool.waiting }, '\t') }
  local models, model_count = {}, 0
  for _, named in ipairs({ flags.models, stored.models, pool.models }) do
    for model in pairs(named) do models[model] = pool.models[model] or { held = 0, waiting = 0 } end
  end
  for model, use in pairs(models) do
    rows[#rows + 1] = table.concat({ 'model', model, model_cap(model) or 0, stored.models[model] and 1 or 0, use.held, use.waiting }, '\t')
    model_count = model_count + (use.waiting > 0 and 1 or 0)
  end
  if limit == 0 then return table.concat(rows, '\n') end

  for _, member in ipairs(call('ZRANGE', K.holders, '0', limit - 1)) do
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
  list_waiters(call('ZRANGE', K.queue, '0', limit - 1))
  if pool.order == 'fair' and pool.waiting > limit then -- a lane's head may be next though it came last
    for model in pairs(pool.models) do list_waiters(starting_with(K.ready, model, math.ceil(limit / model_count))) end
  end
  for _, row in ipairs(call('LRANGE', K.recent, '0', limit - 1)) do rows[#rows + 1] = 'recent\t' .. row end
  return table.concat(rows, '\n')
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
    or not pool.models[model] and size(pool.models) >= KEEP.models and 'models'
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
    call('ZADD', K.leases, 'LT', now + flags.grace, id)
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
  for _, key in ipairs({ K.lanes, K.holders }) do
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
  if size(models) > KEEP.models then return 'refused\tmodels' end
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
pool.stamp, pool.swept, pool.keys = string.format('%d', last_stamp), now, live_keys()
call('SET', K.record, cjson.encode(pool))

local version = pool.epoch .. '\t' .. string.format('%d', pool.rev)
local activity = budget <= 0 and 'behind' or busy() and 'busy' or retired and 'retired' or 'idle'
reply[1] = version .. (changed and '\t1\t' or '\t0\t') .. string.format('%d', now_us) .. '\t' .. activity
reply[2] = table.concat(events, '\n')
-- A lone replica is spared its own news. On a Cluster, NUMSUB counts one node's listeners only.
if changed and not flags.embedded_at and (flags.cluster or call('PUBSUB', 'NUMSUB', flags.channel)[2] > 1) then
  call('PUBLISH', flags.channel, flags.name .. '\t' .. version .. '\n' .. reply[2])
end
return reply
