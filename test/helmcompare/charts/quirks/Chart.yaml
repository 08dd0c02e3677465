apiVersion: v2
name: quirks
version: 1.0.0
appVersion: "2.0"
description: Output that Helm accepts, and that a hand-written manifest would not have.
