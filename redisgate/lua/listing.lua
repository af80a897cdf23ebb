-- Part of scripts.lua: lists a pool. It decides nothing.
--
-- A listing has these rows (listing.go reads them):
--   pool, JSON with the settings in force, their source, the flags', and the counts (wire.Pool)
--   model, JSON (wire.Model)
--   holder, priority, the ticket as describe() gives it; the oldest holder is first
--   waiter, what why_waiting gives, priority, the ticket; the next to be served is first
--   recent, reason, when it finished, the ticket

function explain.pool(limit)
  local rows = {}
  local function add(...) rows[#rows + 1] = table.concat({ ... }, '\t') end
  local function source(stored) return stored ~= nil and 'stored' or 'flag' end

  -- Gives the sort keys of a user's first n waiters in a class.
  local function first_of_user(name, class, n)
    local keys = {}
    for subqueue in pairs(load_user(name).heads) do
      for _, member in ipairs(string.sub(subqueue, 1, 1) == class and starting_with(K.subqueues, name .. '\t' .. subqueue, n) or {}) do
        keys[#keys + 1] = string.sub(member, #name + #subqueue + 3)
      end
    end
    table.sort(keys)
    return keys
  end

  -- Adds a class's waiters to keys, a round of its users at a time, until there are enough.
  local function add_in_rotation(keys, class)
    local staying, slots = {}, {}
    for i, member in ipairs(starting_with(K.rotation, class, limit - #keys)) do
      local waiting, name = string.match(member, '\t(%d+)\t([^\t]*)$')
      staying[i] = { name = name, waiting = tonumber(waiting), listed = 0 }
    end
    while #staying > 0 and #keys + #slots < limit do
      local round = staying
      staying = {}
      for i = 1, math.min(#round, limit - #keys - #slots) do
        local user = round[i]
        user.listed, slots[#slots + 1] = user.listed + 1, { user = user, nth = user.listed + 1 }
        if user.listed < user.waiting then staying[#staying + 1] = user end
      end
    end
    for _, slot in ipairs(slots) do
      slot.user.keys = slot.user.keys or first_of_user(slot.user.name, class, slot.user.listed)
      keys[#keys + 1] = slot.user.keys[slot.nth]
    end
  end

  local function first_waiters()
    if pool.order ~= 'fair' then return call('ZRANGE', K.queue, '0', limit - 1) end
    local keys = {}
    for _, class in ipairs({ '0', '1', '2' }) do
      if #keys < limit then add_in_rotation(keys, class) end
    end
    return keys
  end

  local summary = {
    held = pool.held, waiting = pool.waiting, paused = settings.paused, flags_differ = #pool.flags > 1, source = {},
    recovering = pool.pause ~= nil and not pool.pause.dormant or pool.rebuild_cursor ~= nil,
  }
  -- Some defaults depend on per, so the others go back to what suits the per in force.
  local unset = merge_settings({ per = pool.stored.per })
  unset.per = pool.stored.per and merge_settings({}).per or unset.per
  summary.flags = { models = next(unset.models) and unset.models }
  for _, name in ipairs({ 'cap', 'order', 'per', 'user_cap', 'rate', 'adapt' }) do
    summary[name], summary.flags[name], summary.source[name] = settings[name], unset[name], source(pool.stored[name])
  end
  if not settings.interval_us then summary.rate = nil end
  if not unset.interval_us then summary.flags.rate = nil end
  add('pool', cjson.encode(summary))

  local models = {}
  for _, by_model in ipairs({ settings.models, pool.models, pool.learned }) do
    for name in pairs(by_model) do models[name] = name ~= OTHER_MODELS and (name ~= '' or learned_of(name)) or nil end
  end
  for name in pairs(models) do
    local use, cap, l = pool.models[name] or {}, settings.models[name], learned_of(name) or {}
    add('model', cjson.encode({
      name = name, held = use.held, waiting = use.waiting, cap = cap, source = cap and source(pool.stored.models[name]),
      limit = l.limit and l.limit < configured_cap(name) and l.limit or nil,
      cooldown_ms = l.cool_until and l.cool_until - now, quota_ms = l.quota_until and l.quota_until - now,
    }))
  end
  if limit == 0 then return table.concat(rows, '\n') end

  for _, member in ipairs(call('ZRANGE', K.holders, '0', limit - 1)) do
    local t = load(string.match(member, '[^\t]*$'))
    add('holder', t.priority or '', describe(t))
  end
  for _, key in ipairs(first_waiters()) do
    local t = load((read_sort_key(key)))
    add('waiter', why_waiting(t), t.priority or '', describe(t))
  end
  for _, row in ipairs(call('LRANGE', K.recent, '0', limit - 1)) do add('recent', row) end
  return table.concat(rows, '\n')
end
