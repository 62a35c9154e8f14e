select district, sum(rides)::bigint as rides, sum(takings) as takings
from mart.station_days
group by district
order by district
