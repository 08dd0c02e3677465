apiVersion: v2
name: gate
description: An admission web hook for Parcels, whose certificate a hook Job makes
version: 1.0.0
