project: corner_shop

connectors:
  files: {type: file, root: data}

datasets:
  shop.products:
    columns:
      sku: string
      name: string
      shelf: string
      price: decimal(8,2)
    primary_key: sku
  shop.sales:
    columns:
      id: int64
      sold_at: timestamp
      sku: string
      quantity: int64
      discount: decimal(8,2)?
    primary_key: id
  report.lines:
    derive: {from: shop.sales, pick: [id, quantity], add: {shelf: string, total: "decimal(12,2)"}}
    primary_key: id
  report.shelves:
    columns:
      shelf: string
      items: int64
      revenue: decimal(14,2)
    primary_key: shelf

syncs:
  # A snapshot: the dataset becomes what the file holds.
  sync-products:
    from: files
    read: {path: products.csv}
    into: shop.products
  # An append: each file is read once, whenever it arrives.
  sync-sales:
    mode: append
    from: files
    read: {path: "sales-*.jsonl"}
    into: shop.sales

steps:
  price-lines:
    inputs: {sales: shop.sales, products: shop.products}
    output: report.lines
    sql_file: sql/price-lines.sql
  total-shelves:
    inputs: {lines: report.lines}
    output: report.shelves
    sql_file: sql/total-shelves.sql

pipelines:
  reporting:
    steps: [price-lines, total-shelves]
