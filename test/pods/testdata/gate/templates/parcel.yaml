apiVersion: example.com/v1
kind: Parcel
metadata: {name: first}
spec: {weight: 1}
