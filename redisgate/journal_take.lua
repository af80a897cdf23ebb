-- Sets a pool's journal aside to be added up, and says who holds its slots at that very moment.
-- journal.go explains the whole.
--
-- KEYS   journal, journal-taken, usage, holders
-- REPLY  1   a row: how many additions have been stored, when held time was last counted, now,
--            whether there is a journal-taken (0 or 1), and whether an earlier try left it (0 or 1)
--        2…  unless one did, each member of holders, followed by its score
local journal, taken, usage, holders = unpack(KEYS)
local call = redis.call

local left_over = call('EXISTS', taken)
if left_over == 0 and call('EXISTS', journal) == 1 then call('RENAME', journal, taken) end
local reply = left_over == 0 and call('ZRANGE', holders, '0', '-1', 'WITHSCORES') or {}
local clock = call('TIME')
table.insert(reply, 1, string.format('%s\t%s\t%d\t%d\t%d', call('HGET', usage, 'additions') or '0', call('HGET', usage, 'counted_to') or '0',
  tonumber(clock[1]) * 1000 + math.floor(tonumber(clock[2]) / 1000), call('EXISTS', taken), left_over))
return reply
