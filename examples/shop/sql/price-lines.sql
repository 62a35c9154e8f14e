select s.id, s.quantity, p.shelf, s.quantity * p.price - coalesce(s.discount, 0) as total
from sales s
join products p using (sku)
