name: Monthly invoices
type: invoice
concurrency_key_from: /tenant
# Items that wait for their tenant count too, so leave room for other tenants to get in.
batch_concurrency: 1000
webhook:
  url: http://127.0.0.1:8801/finished
