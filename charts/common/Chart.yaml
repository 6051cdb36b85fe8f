apiVersion: v2
name: common
description: The templates that every Shoal chart shares
type: library
version: 0.1.0
