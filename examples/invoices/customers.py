"""Print made-up customers as CSV: python customers.py COUNT"""

import sys

print("tenant,customer,cents")
for number in range(1, int(sys.argv[1]) + 1):
    print(f"tenant-{number // 10},{number:05},{1000 + number % 50 * 100}")
