-- Part of scripts.lua: notices what the pool may have forgotten, rebuilds its indexes, and lapses leases.

local hears_client = ARGV[3] == '1'

-- Gives for how long clients have been heard from without a silence.
local function note_clients()
  local silent = math.abs(now - pool.heard_at) > KEEP.silence_ms
  if hears_client then pool.heard_at, pool.heard_since = now, silent and now or pool.heard_since end
  return silent and 0 or math.abs(now - pool.heard_since)
end

-- The pause is for holders that the pool has forgotten to call again, which they cannot do
-- while nobody gets through. So it counts down only while clients are heard from.
--   left_ms     what is left of it
--   began_at    when it began
--   counted_at  when it last counted down, if it has
--   ends_at     it ends then in any case, if that is set
--   dormant     no client has come for a while, so the pool is idle until one does
local function start_pause(ms)
  if ms <= 0 then return end
  pool.pause, changed = { left_ms = math.max(ms, pool.pause and pool.pause.left_ms or 0), began_at = now }, true
end

local function count_pause_down()
  local pause = pool.pause
  if hears_client then
    pause.left_ms = pause.left_ms - math.min(math.abs(now - (pause.counted_at or now)), KEEP.silence_ms)
    pause.counted_at = now
  end
  local dormant = math.abs(now - (pause.counted_at or pause.began_at)) >= flags.recovery or nil
  if dormant ~= pause.dormant then pause.dormant, changed = dormant, true end
  if pause.left_ms <= 0 or pause.ends_at and now >= pause.ends_at then pool.pause, changed = nil, true end
end

local function live_keys() return call('EXISTS', K.tickets, K.leases, K.holders, K.queue, K.subqueues, K.ready, K.rotation, K.users) end

-- Throws away all that is derived. continue_rebuild() derives it again, a bounded part at a time.
local function start_rebuild()
  call('UNLINK', K.holders, K.queue, K.subqueues, K.ready, K.rotation, K.users)
  pool.build, pool.rebuild_cursor, pool.order, pool.user_cap = stamp(), '0', settings.order, settings.user_cap
  pool.held, pool.waiting, pool.models, pool.team_requests, pool.next_lapse_at = 0, 0, {}, nil, 0
  tickets, users, unsettled, changed = {}, {}, {}, true
end

local function continue_rebuild()
  local page = call('HSCAN', K.tickets, pool.rebuild_cursor, 'COUNT', '100')
  for i = 1, #page[2], 2 do load(page[2][i]) end
  pool.rebuild_cursor, changed = page[1] ~= '0' and page[1] or nil, true
  if pool.rebuild_cursor then budget = 0 end
end

-- A new epoch has every replica register its parked calls again.
local function notice_lost_state()
  local damaged = not record or interrupted or pool.live_keys ~= live_keys()
  local went_back = ARGV[5] == pool.epoch and tonumber(ARGV[6]) > pool.revision or tonumber(ARGV[5]) > tonumber(pool.epoch)
  if damaged or went_back or pool.replication_id ~= replication_id then
    pool.epoch, pool.replication_id, changed = stamp(), replication_id, true
    start_pause(flags.recovery)
    if pool.pause and not record then pool.pause.ends_at = flags.first_pause_ends_at end
  end
  if damaged or migrated then start_rebuild() end
end

local function follow_settings()
  changed = true
  -- One of the other models may just have got a cap.
  if pool.order ~= settings.order or pool.user_cap ~= settings.user_cap or pool.models[OTHER_MODELS] then start_rebuild() end
end

-- When everybody has been cut off, a holder's lease runs out though its work goes on, and
-- a waiter may be the first to get through again. So a holder that lapses is taken for
-- dead only once clients have been getting through for the length of a recovery pause.
local function lapse(heard_for_ms)
  if now < pool.next_lapse_at or budget <= 0 then return end
  local ids = call('ZRANGEBYSCORE', K.leases, '-inf', now_text, 'LIMIT', '0', budget)
  for _, id in ipairs(ids) do
    local t = load(id)
    if t then finish(t, 'lapsed') else call('ZREM', K.leases, id) end
    if t and t.state ~= 'waiting' then start_pause(flags.recovery - heard_for_ms) end
  end
  budget = budget - #ids
  pool.next_lapse_at = tonumber(call('ZRANGE', K.leases, '0', '0', 'WITHSCORES')[2]) or now + KEEP.idle_ms
end
