-- Creates the namespace unless it exists, and returns its format.

redis.call('SET', FORMAT, CURRENT, 'NX')
return redis.call('GET', FORMAT)
