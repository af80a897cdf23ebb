-- Part of scripts.lua: keeps each user's counts and subqueues, and their entries in K.ready and K.rotation.
--
-- A subqueue is those of one user's waiters that go strictly in order, and its head is the
-- sort key of the first. Its name is a class, c or p (the user cap is the ticket's own, or
-- the pool's), and a model.

local CLASS = { high = '0', low = '2' }

local function sort_key(t) return (CLASS[t.priority] or '1') .. t.place .. t.arrived .. '\t' .. t.user_cap .. '\t' .. t.id end

-- Gives the id, and the user cap that applies. It also reads a member that ends with a sort key.
local function read_sort_key(key)
  local user_cap, id = string.match(key, '\t(%d+)\t([^\t]*)$')
  return id, user_cap ~= '0' and tonumber(user_cap) or pool.user_cap or math.huge
end

local function counted_model(t) return t.overflow and OTHER_MODELS or t.model end

local function subqueue_of(t) return (CLASS[t.priority] or '1') .. (t.user_cap == '0' and 'p' or 'c') .. counted_model(t) end

local users, unsettled = {}, {}

-- Gives what a user should have in K.ready and K.rotation, as member -> key.
-- The rank is all that tells the two orders apart.
local function ranked_members(name, user)
  local members, rank = {}, pool.order == 'fair' and string.format('%07d', user.held) .. user.served or ''
  for subqueue, head in pairs(user.heads) do
    local _, user_cap = read_sort_key(head)
    if user.held < user_cap then members[string.sub(subqueue, 3) .. '\t' .. string.sub(subqueue, 1, 1) .. rank .. head] = K.ready end
  end
  if rank == '' then return members end
  local firsts, sizes = {}, {}
  for subqueue, head in pairs(user.heads) do
    local class = string.sub(subqueue, 1, 1)
    if not firsts[class] or head < firsts[class] then firsts[class] = head end
    sizes[class] = (sizes[class] or 0) + user.sizes[subqueue]
  end
  for class, first in pairs(firsts) do
    members[class .. '\t' .. rank .. first .. '\t' .. string.format('%d', sizes[class]) .. '\t' .. name] = K.rotation
  end
  return members
end

local function load_user(name)
  local user = users[name]
  if user then return user end
  local stored = call('HGET', K.users, name)
  if stored then
    stored = cjson.decode(stored)
    user = { held = stored[1], waiting = stored[2], served = stored[3], heads = stored[4], sizes = stored[5] }
  else
    local served = pool.order == 'fair' and call('ZSCORE', K.served, name)
    user = { held = 0, waiting = 0, served = served and string.format('%d', tonumber(served)) or '0000000000000000', heads = {}, sizes = {} }
  end
  user.members, users[name] = ranked_members(name, user), user
  return user
end

-- Brings K.ready and K.rotation in line with the users whose tickets changed.
local function settle()
  for name, user in pairs(unsettled) do
    for subqueue, head in pairs(user.heads) do
      if not head then -- it has left
        user.heads[subqueue] = string.sub(starting_with(K.subqueues, name .. '\t' .. subqueue, '1')[1], #name + #subqueue + 3)
      end
    end
    local members = ranked_members(name, user)
    for member, key in pairs(user.members) do
      if not members[member] then call('ZREM', key, member) end
    end
    for member, key in pairs(members) do
      if not user.members[member] then call('ZADD', key, '0', member) end
    end
    user.members, user.changed, unsettled[name] = members, true, nil
  end
end

local function save_users()
  for name, user in pairs(users) do
    if user.changed and user.held + user.waiting == 0 then
      call('HDEL', K.users, name)
    elseif user.changed then
      call('HSET', K.users, name, cjson.encode({ user.held, user.waiting, user.served, user.heads, user.sizes }))
    end
  end
end
