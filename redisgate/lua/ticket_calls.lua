-- Part of scripts.lua: the calls that a client makes for its ticket.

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
  return parks and 'parked\t' .. t.place or explain.waiter(t)
end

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
  if mode ~= 'park' then explain = {} end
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
