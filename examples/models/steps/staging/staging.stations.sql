select id, name, lower(trim(district)) as district
from raw.stations
