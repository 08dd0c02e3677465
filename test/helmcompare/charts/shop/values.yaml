colour: red
global: {region: north}
cache: {enabled: true, size: 2}
