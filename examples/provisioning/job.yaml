name: Provision the shop
steps:
  network:
    type: http
    input:
      url: http://127.0.0.1:8802/networks
      json: {environment: shop}
      secret_headers: {Authorization: platform}

  approve:
    type: approval
    input: {question: Create a large database in this network?}
    input_from:
      /network: {step: network, path: /body}

  database:
    type: http
    after: [approve]
    timeout_seconds: 3600  # The service takes 40 minutes to call back.
    on_zombie: fail        # If it never does, clean up rather than ask again.
    input:
      url: http://127.0.0.1:8802/databases
      json: {environment: shop, size: large}
      secret_headers: {Authorization: platform}
      callback: true
    input_from:
      /json/network: {step: network, path: /body/id}

  dns:
    type: http
    input:
      url: http://127.0.0.1:8802/records
      json: {environment: shop, name: db.shop.internal}
      secret_headers: {Authorization: platform}
    input_from:
      /json/address: {step: database, path: /address}

  # A failure anywhere above skips dns, which is enough to run this.
  clean-up:
    type: http
    after: [dns]
    when: failure
    input:
      method: DELETE
      url: http://127.0.0.1:8802/environments/shop
      secret_headers: {Authorization: platform}
