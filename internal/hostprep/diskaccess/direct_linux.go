package diskaccess

import "syscall"

const directFlag = syscall.O_DIRECT
