-- Creates the namespace unless it exists, and returns its format.

redis.call('SET', FORMAT, '1', 'NX')
return redis.call('GET', FORMAT)
