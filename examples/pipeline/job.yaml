name: Sales report
steps:
  find:
    type: find-days
  fetch:
    type: fetch-orders
    items_from: find
    batch_concurrency: 10
  report:
    type: report-sales
    after: [fetch]
