-- Part of scripts.lua: works out the settings in force, from the replicas' flags and what is stored.

local settings                -- those in force
local settings_changed = false -- by this execution

-- Lays changes over settings. The value 'default' removes a setting, or a model's cap.
local function overlay(base, changes)
  base.models = changes.models ~= 'default' and base.models or {}
  for name, value in pairs(changes) do
    if type(value) == 'table' then
      for model, cap in pairs(value) do base.models[model] = cap ~= 'default' and cap or nil end
    elseif name ~= 'models' then
      base[name] = value
      if value == 'default' then base[name] = nil end
    end
  end
  return base
end

-- Of two limits, either of which may be missing.
local function lower(a, b) return a and b and math.min(a, b) or a or b end

-- Gives the microseconds between two grants at a rate such as 60/m. Requests take varying
-- times to reach the provider, so each second, minute or hour is taken to be a little longer.
local function grant_interval(rate)
  local count, unit = string.match(rate, '^(.+)/(.)$')
  return count and math.ceil(({ s = 1030000, m = 60500000, h = 3600500000 })[unit] / tonumber(count))
end

-- Stored settings win over flags. Where live replicas' flags disagree, the lower limit
-- holds, and for a setting that is no limit, the flags that came first.
local function merge_settings(stored)
  local merged
  for _, replica in ipairs(pool.flags) do
    local its = overlay(cjson.decode(replica.settings), stored)
    its.order = its.order or its.per == 'request' and 'fair' or 'fifo'
    its.user_cap = lower(its.user_cap or its.per == 'subagent' and its.subagent_user_cap or nil, its.max_user_cap)
    its.interval_us = its.rate and grant_interval(its.rate)
    if merged then
      if (its.interval_us or 0) > (merged.interval_us or 0) then merged.rate, merged.interval_us = its.rate, its.interval_us end
      merged.cap, merged.user_cap = lower(merged.cap, its.cap), lower(merged.user_cap, its.user_cap)
      for model, cap in pairs(its.models) do merged.models[model] = lower(merged.models[model], cap) end
    end
    merged = merged or its
  end
  return merged
end

-- Notes that this replica is live, and forgets the flags of those that have gone. Time in
-- which nobody swept hardly counts: Redis may have been away from all of them.
local function note_live_flags()
  if #pool.flags == 1 and pool.flags[1].settings == ARGV[2] then return end
  local live, known = {}, false
  for _, replica in ipairs(pool.flags) do
    local own = replica.settings == ARGV[2]
    replica.unseen_ms, known = own and 0 or replica.unseen_ms + math.min(math.abs(now - pool.swept_at), 1000), known or own
    if replica.unseen_ms <= KEEP.flags_ms then live[#live + 1] = replica end
  end
  settings_changed = not known or #live < #pool.flags
  if not known then live[#live + 1] = { settings = ARGV[2], unseen_ms = 0 } end
  pool.flags = live
end

-- A replica that has seen later settings than Redis has saw them before Redis lost them.
--
-- A new replica may store a change after the loss and before an old one restores the rest.
-- So for a minute the pool keeps such early changes, to lay over what is restored.
local function restore_settings()
  local seen, early = tonumber(ARGV[7]), pool.early
  if early and math.abs(now_us - tonumber(early.since)) > KEEP.early_ms * 1000 then pool.early, early = nil, nil end
  if early and seen > tonumber(early.stored_at) and seen < tonumber(early.since) then
    pool.stored = overlay({}, cjson.decode(ARGV[8]))
    for _, changes in ipairs(early.changes) do overlay(pool.stored, cjson.decode(changes)) end
    early.stored_at, pool.stored_at, settings_changed = ARGV[7], stamp(), true
  elseif seen > tonumber(pool.stored_at) then
    pool.stored, pool.stored_at, settings_changed = overlay({}, cjson.decode(ARGV[8])), ARGV[7], true
    last_stamp = math.max(last_stamp, seen)
  end
end
