-- Part of scripts.lua: grants the loans that holders have to offer.
--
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
