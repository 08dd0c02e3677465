apiVersion: v2
name: database
version: 1.0.0
description: The Secret and the settings of a database, for the demo.
