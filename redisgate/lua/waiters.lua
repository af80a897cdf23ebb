-- Part of scripts.lua: says where a waiter stands, and why. It decides nothing.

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

-- Under fair, who goes next depends on who releases first. Positions take it that within
-- each class, users are served one ticket at a time in the order of K.rotation. That is
-- just what happens at a cap of 1.
local function position(t)
  local key = sort_key(t)
  if pool.order ~= 'fair' then return call('ZRANK', K.queue, key) + 1 end
  local class, user = string.sub(key, 1, 1), load_user(t.user)
  local ahead = call('ZLEXCOUNT', K.queue, '-', '(' .. class)
  local rounds_before, users_before = 0, 0
  for subqueue in pairs(user.heads) do
    local prefix = t.user .. '\t' .. subqueue .. '\t'
    if string.sub(subqueue, 1, 1) == class then rounds_before = rounds_before + call('ZLEXCOUNT', K.subqueues, '[' .. prefix, '(' .. prefix .. key) end
  end
  for member, index_key in pairs(user.members) do
    if index_key == K.rotation and string.sub(member, 1, 1) == class then users_before = call('ZLEXCOUNT', K.rotation, '[' .. class, '(' .. member) end
  end
  if rounds_before == 0 then return ahead + users_before + 1 end

  -- Of very many users, the first hundred stand for all.
  local sample, served_first = starting_with(K.rotation, class, '100'), 0
  local scale = call('ZLEXCOUNT', K.rotation, '[' .. class .. '\t', '(' .. class .. '\n') / #sample
  for i, member in ipairs(sample) do
    local waiting = tonumber(string.match(member, '\t(%d+)\t[^\t]*$'))
    served_first = served_first + math.min(waiting, rounds_before + (i * scale <= users_before and 1 or 0))
  end
  return math.min(ahead + math.max(rounds_before, math.floor(served_first * scale)) + 1, pool.waiting)
end

function explain.waiter(t)
  settle() -- in a rebuild, loading the ticket may have indexed it
  return 'waiting\t' .. t.place .. '\t' .. position(t) .. '\t' .. why_waiting(t)
end
