-- Part of scripts.lua: the calls that look at a pool, or change it.

-- Ends the ticket `id` or, if that is empty, all of a user's. Their waiters go first, so
-- that none of them is granted between two executions.
function calls.evict(id, user, dry_run)
  if id ~= '' then
    local t = load(id)
    if t and dry_run == '0' then finish(t, 'evicted') end
    return t and '1\t0\t' .. t.user or '0\t0\t'
  end
  if dry_run == '1' then return load_user(user).held + load_user(user).waiting .. '\t0\t' .. user end
  local evicted = 0
  local function evict_among(members)
    for _, member in ipairs(members) do
      if budget > 0 and string.sub(member, 1, #user + 1) == user .. '\t' then
        finish(load(string.match(member, '[^\t]*$')), 'evicted')
        evicted, budget = evicted + 1, budget - 1
      end
    end
  end
  if budget > 0 then evict_among(starting_with(K.subqueues, user, budget)) end
  if budget > 0 then evict_among(call('ZRANGE', K.holders, '0', '-1')) end
  return evicted .. ((budget <= 0 or pool.rebuild_cursor) and '\t1\t' or '\t0\t') .. user
end

function calls.set(changes)
  local stored = overlay(overlay({}, pool.stored), cjson.decode(changes))
  if size(stored.models) > KEEP.models then return 'refused\tmodels' end
  stored.paused = stored.paused or nil -- a resumed pool has nothing to remember
  if math.abs(now_us - tonumber(pool.epoch)) < KEEP.early_ms * 1000 then
    pool.early = pool.early or { since = pool.epoch, stored_at = pool.stored_at, changes = {} }
    if #pool.early.changes < KEEP.early then table.insert(pool.early.changes, changes) end
  end
  pool.stored, pool.stored_at = stored, stamp()
  settings = merge_settings(stored)
  follow_settings()
  if pool.learned then update_learned() end
  return calls.list(0)
end

-- The pool is then like one that has long been unused, so each replica drops it.
function calls.remove()
  if pool.held + pool.waiting > 0 or pool.rebuild_cursor then return 'refused\ttickets' end
  pool.stored, pool.stored_at, pool.early, pool.learned, removed = { models = {} }, stamp(), nil, nil, true
  settings = merge_settings(pool.stored)
  follow_settings()
  return ''
end

function calls.list(limit)
  explain = {}
  return function() return explain.pool(tonumber(limit)) end
end

function calls.retire()
  asked_to_retire = true
  return ''
end
