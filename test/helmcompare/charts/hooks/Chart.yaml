apiVersion: v2
name: hooks
version: 1.0.0
appVersion: "2.0"
description: Every hook event, with weights and delete policies.
