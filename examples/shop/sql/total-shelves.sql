select shelf, sum(quantity) as items, sum(total) as revenue
from lines
group by shelf
order by revenue desc
