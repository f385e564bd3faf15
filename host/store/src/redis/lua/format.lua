-- Returns the namespace's format, as it is stored.

return format
