-- Stores what a pool's journal added up to, unless another replica has stored an addition
-- since this one was begun. journal.go explains the whole.
--
-- KEYS   journal-taken, usage
-- ARGV   how many additions had been stored, whether journal-taken was read (0 or 1), then
--        the fields of usage to write, each followed by its value
-- REPLY  1 if it stored them, else 0
local taken, usage = unpack(KEYS)
local call = redis.call

if (call('HGET', usage, 'additions') or '0') ~= ARGV[1] then return 0 end
-- A full Redis lets a script write once it has removed something.
call('HDEL', usage, 'additions')
if ARGV[2] == '1' then call('UNLINK', taken) end
call('HSET', usage, 'additions', string.format('%d', tonumber(ARGV[1]) + 1))
for i = 3, #ARGV, 2 do call('HSET', usage, ARGV[i], ARGV[i + 1]) end
return 1
