-- Part of scripts.lua: learns from the provider's refusals how many requests it takes at
-- once for each model. docs/limits.md states the rule for users.
--
-- pool.learned[model] lasts while the model has been refused lately:
--   limit           the learned limit, while it is below the model's cap
--   reported_at     when the last refusal was reported
--   good_releases   how many holders have ended well since then
--   streak          how many refusals have come close together, up to the last
--   streaks         how many such streaks there have been with no quiet minute, but for probes'
--   cool_until      no grant is made before then
--   quota_until     somebody's quota is spent until then; it is only shown
--   probe           the stamp of the grant that raised the limit on trial, until that is judged
--   probe_at        when that probe holds if nothing refutes it, and the next may be made
--   ceiling         what the limit was last lowered to
--   patience_ms     how long the last probe was put off

local LEARN = { window_ms = 60000, window_releases = 3, scattered = 4, probe_ms = 2000, longest_ms = 60000 }

-- No time here is set further ahead than longest_ms, unless Redis's clock has since gone back.
local function pending(at) return at and at > now and at - now <= LEARN.longest_ms end

local function learned_of(model) return pool.learned and pool.learned[model] end

local function configured_cap(model) return lower(settings.models[model], settings.cap) end

-- Drops what has run out, and what no longer says anything.
local function update_learned()
  for model, l in pairs(pool.learned) do
    if l.cool_until and not pending(l.cool_until) then l.cool_until, changed = nil, true end
    if l.quota_until and l.quota_until <= now then l.quota_until, changed = nil, true end
    if not pending(l.probe_at) then l.probe = nil end
    local quiet_ms = math.abs(now - (l.reported_at or 0))
    if l.limit and not l.probe and (l.limit >= configured_cap(model) or quiet_ms > KEEP.idle_ms) then
      l.limit, l.ceiling, changed = nil, nil, true
    end
    if not settings.adapt or not (l.limit or l.quota_until) and quiet_ms > LEARN.window_ms then pool.learned[model] = nil end
  end
  if not next(pool.learned) then pool.learned = nil end
end

-- A grant at the learned limit is a probe: it raises the limit by one, on trial.
local function note_grant(t)
  local l = learned_of(counted_model(t))
  if l and l.limit and pool.models[counted_model(t)].held > l.limit then
    l.limit, l.probe, l.probe_at = l.limit + 1, t.granted, now + LEARN.probe_ms
  end
end

-- Takes in how a request ended, while its ticket t, if it has one, still counts.
-- retry_ms is nil for a request that was not refused.
local function note_outcome(model, t, retry_ms)
  local l = learned_of(model)
  local tests_probe = l and l.probe and t and t.granted >= l.probe
  if not retry_ms then
    if l then l.good_releases = l.good_releases + 1 end
    if tests_probe then l.probe, l.probe_at = nil, nil end
    return
  end
  if not settings.adapt or model == OTHER_MODELS or not l and size(pool.learned or {}) >= KEEP.models then return end
  l, pool.learned = l or { good_releases = 0 }, pool.learned or {}
  pool.learned[model] = l
  if retry_ms > LEARN.longest_ms then
    l.quota_until = now + retry_ms
    return
  end
  local recent = l.reported_at and math.abs(now - l.reported_at) <= LEARN.window_ms
  if recent and l.good_releases < LEARN.window_releases then
    l.streak = l.streak + 1
  else
    l.streak, l.streaks = 1, (recent and l.streaks or 0) + (tests_probe and 0 or 1)
  end
  l.reported_at, l.good_releases = now, 0
  -- From a provider that keeps refusing now and then, two close together are mere chance.
  if l.streak < (l.streaks > LEARN.scattered and 3 or 2) and not tests_probe then return end

  local before = lower(l.limit, configured_cap(model))
  if tests_probe then
    -- The provider took one less a moment ago, so there is no reason to stop those.
    l.limit = l.limit - 1
  else
    local in_use = pool.models[model] and pool.models[model].held or 0
    l.limit = math.min(before, math.max(in_use - 1, math.ceil(before / 2)))
    if retry_ms > 0 then l.cool_until = math.max(l.cool_until or 0, now + retry_ms) end
  end
  -- Falling back to the same limit again and again shows it to be steady. Anything else,
  -- such as refusals at a limit of 1, shows the provider changing, so the next probe is soon.
  local steady = l.limit < before and l.limit == l.ceiling
  l.patience_ms = steady and math.min(2 * l.patience_ms, LEARN.longest_ms) or LEARN.probe_ms
  l.ceiling, l.probe, l.probe_at = l.limit, nil, now + l.patience_ms
end
