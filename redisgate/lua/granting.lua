-- Part of scripts.lua: decides who is granted a free slot.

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
  -- Under fifo nobody goes before the front of the queue. So while that may go, K.ready
  -- is not needed, and is brought up to date once for a whole run of grants.
  if pool.order == 'fifo' then
    local id, user_cap = read_sort_key(call('ZRANGE', K.queue, '0', '0')[1])
    local front = load(id)
    if load_user(front.user).held < user_cap and not model_obstacle(counted_model(front)) then return front end
  end
  settle()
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

-- The only place that grants. `paid_at` is set if the lender's grant has used the rate for the same request.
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

-- Gives out every slot that the rules allow.
local function fill_slots()
  while budget > 0 and pool.waiting > 0 and not pool_obstacle() and not rate_wait() do
    local t = next_in_order()
    if not t then break end
    grant_to(t)
    budget = budget - 1
  end
  settle()
end

-- Gives the microseconds until the passing of time alone may allow a grant, or 0.
local function next_grant_due()
  local due = pool.waiting > 0 and rate_wait()
  for _, l in pairs(pool.learned or {}) do due = lower(due, l.cool_until and l.cool_until * 1000 - now_us) end
  return due or 0
end
