#!/bin/bash
sync
