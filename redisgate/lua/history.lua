-- Part of scripts.lua: keeps what is remembered of finished tickets, within its bounds.

local function trim_history()
  if #finished > 0 then
    call('LPUSH', K.recent, unpack(finished, math.max(1, #finished - KEEP.recent + 1)))
    call('LTRIM', K.recent, '0', KEEP.recent - 1)
  end
  if pool.marker_count >= KEEP.markers or now - pool.markers_rotated_at >= KEEP.markers_ms then
    call('UNLINK', K.old_markers)
    if call('EXISTS', K.markers) == 1 then call('RENAME', K.markers, K.old_markers) end
    pool.marker_count, pool.markers_rotated_at = 0, now
  end
  if pool.order == 'fair' and call('ZCARD', K.served) > KEEP.served then
    call('ZREMRANGEBYRANK', K.served, '0', '99')
  end
end

-- An entry is also written when the queue has grown, and once in each minute with tickets, for the peaks.
local function write_journal()
  local new_minute = math.floor(now / 60000) ~= math.floor(pool.swept_at / 60000) and pool.held + pool.waiting > 0
  if redis_full or not (journal[2] or journal.throttled > 0 or pool.waiting > journal.waiting or new_minute) then return end
  local limit
  for _, l in pairs(pool.learned or {}) do limit = lower(limit, l.limit and l.limit - (l.probe and 1 or 0)) end
  journal[1] = string.format('%s\t%d\t%d\t%d\t%d\t%d', now_text, math.max(journal.held, pool.held),
    math.max(journal.waiting, pool.waiting), settings.cap, limit or 0, journal.throttled)
  -- Usage matters less than grants, so a damaged journal stops nothing.
  local length = redis.pcall('LPUSH', K.journal, table.concat(journal, '\n'))
  if type(length) == 'number' and length > KEEP.journal then call('LTRIM', K.journal, '0', KEEP.journal - 1) end
end

local asked_to_retire, removed = false, false

-- An unused pool keeps only its record, and that for a month, so that its next use pays no pause.
local function retire()
  if not asked_to_retire and now - pool.changed_at < KEEP.idle_ms then return false end
  if pool.held + pool.waiting > 0 or pool.rebuild_cursor or size(pool.stored) > 1 or next(pool.stored.models) then return false end
  call('UNLINK', K.served, K.recent, K.markers, K.old_markers)
  return true
end
