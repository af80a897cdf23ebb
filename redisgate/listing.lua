-- Part of scripts.lua: says where waiters stand, and lists a pool. It decides nothing.
--
-- A listing has these rows (listing.go reads them):
--   pool, JSON with the settings in force, their source, and the counts (wire.Pool)
--   model, name, cap or 0, whether that is stored (0 or 1), held, waiting
--   holder, the ticket as describe() gives it
--   waiter, position, reason, the ticket
--   recent, reason, when it finished, the ticket

-- Under fair the future depends on who releases first, so this is an estimate: the subqueues
-- ranked before this one, and a round of all subqueues for each ticket ahead in its own.
local function position(t)
  if pool.order ~= 'fair' then return call('ZRANK', K.queue, sort_key(t)) + 1 end
  local user, subqueue, key = load_user(t.user), t.user .. '\t' .. t.model, sort_key(t)
  local ahead = call('ZLEXCOUNT', K.subqueues, '[' .. subqueue .. '\t', '(' .. subqueue .. '\t' .. key)
  local behind = call('ZLEXCOUNT', K.subqueues, '(' .. subqueue .. '\t' .. key, '(' .. subqueue .. '\n')
  local estimate = 1 + ahead * (call('ZCARD', K.ready) + (user.ready[t.model] and 0 or 1))
  for model in pairs(pool.models) do
    estimate = estimate + call('ZLEXCOUNT', K.ready, '[' .. model .. '\t', '(' .. model .. '\t' .. rank(user) .. user.heads[t.model])
  end
  return math.min(estimate, pool.waiting - behind)
end

local function listing(limit)
  local rows = {}
  local function add(...) rows[#rows + 1] = table.concat({ ... }, '\t') end

  local summary = { source = {}, held = pool.held, waiting = pool.waiting, recovering = (pool.pause_until or pool.rebuild_cursor) ~= nil }
  for name, value in pairs(settings) do
    if name ~= 'models' then summary[name] = value end
    if name ~= 'models' and name ~= 'paused' then summary.source[name] = pool.stored[name] and 'stored' or 'flag' end
  end
  summary.order = pool.order
  add('pool', cjson.encode(summary))

  local models, models_waited_for = {}, 0
  for model in pairs(settings.models) do models[model] = { held = 0, waiting = 0 } end
  for model, use in pairs(pool.models) do models[model] = use end
  for model, use in pairs(models) do
    add('model', model, settings.models[model] or 0, pool.stored.models[model] and 1 or 0, use.held, use.waiting)
    models_waited_for = models_waited_for + (use.waiting > 0 and 1 or 0)
  end
  if limit == 0 then return table.concat(rows, '\n') end

  for _, member in ipairs(call('ZRANGE', K.holders, '0', limit - 1)) do
    add('holder', describe(load(string.match(member, '[^\t]*$'))))
  end
  local listed = {}
  local function add_waiters(members)
    for i, member in ipairs(members) do
      local t = load((read_sort_key(member)))
      if not listed[t] then
        add('waiter', pool.order == 'fair' and position(t) or i, (why_waiting(t)), describe(t))
        listed[t] = true
      end
    end
  end
  add_waiters(call('ZRANGE', K.queue, '0', limit - 1))
  if pool.order == 'fair' and pool.waiting > limit then -- a head may be next though it came last
    for model in pairs(pool.models) do add_waiters(starting_with(K.ready, model, math.ceil(limit / models_waited_for))) end
  end
  for _, row in ipairs(call('LRANGE', K.recent, '0', limit - 1)) do add('recent', row) end
  return table.concat(rows, '\n')
end
