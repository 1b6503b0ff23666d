# Made-up prices for the flavors of the lab and the sandbox, billed by the minute. Speed costs more than its share.
currency: EUR
billingSeconds: 60
bootSeconds: 45
flavors:
  m1.small: {price: 0.001, speed: 1}
  m1.medium: {price: 0.0024, speed: 2}
  m1.large: {price: 0.0056, speed: 4}
  m1.xlarge: {price: 0.013, speed: 8}
