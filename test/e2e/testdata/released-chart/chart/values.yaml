v: one
migrate: false
