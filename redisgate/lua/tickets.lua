-- Part of scripts.lua: loads and saves tickets, and moves them from state to state with their indexes.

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
