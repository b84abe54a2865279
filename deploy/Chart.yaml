apiVersion: v2
name: capiscope
description: A read-only dashboard of the versions that a Cluster API fleet really runs
type: application
version: 0.1.0
appVersion: 0.1.0
