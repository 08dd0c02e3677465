cache: {size: 3}
