"""A batch's items and results in a user's own bucket: `items_s3` and `results_s3`.

Both work in shifts of some seconds. The batch's state says where the last shift stopped. Only a
scheduler that meets such a batch imports `reading` and `writing`, and the libraries behind them.
"""
