# TPNet on a short seeded run. Other processors round otherwise, which acts like another seed.
protocol: quickstart
settings: {budget: 0.4}
models: [tpnet]
baseline: accuracy.json
max_drop: {ap50: 0.05, ap: 0.1}
