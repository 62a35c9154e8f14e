select s.district, s.name as station, r.day, count(*) as rides, sum(r.fare) as takings
from staging.rides r
join staging.stations s on s.id = r.station_id
group by all
