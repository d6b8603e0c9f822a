#!/usr/bin/env node
import { requireBundled } from '../workers/bundle';

// Every user of the machine can list a process's arguments, and these may hold SQL or a password.
if (process.argv[2] !== 'worker') process.title = `decant ${process.argv[2] ?? ''}`;
requireBundled('dist/cli/dispatch.js');
