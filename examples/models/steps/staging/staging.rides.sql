select
    id,
    station_id,
    started_at::date as day,
    ceil(seconds / 60)::bigint as minutes,
    cents * 0.01 as fare,
    status
from rides
