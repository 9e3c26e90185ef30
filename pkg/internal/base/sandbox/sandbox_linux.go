package sandbox

import (
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Run runs cmd and waits for it. The process can create no socket. If the kernel has Landlock, it can also create, change and
// delete files only below the writable directories. It is killed if this process dies.
func Run(cmd *exec.Cmd, writable ...string) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	result := make(chan error, 1)
	go func() {
		// The restrictions apply to this thread and its children. It is never unlocked, so it ends with the goroutine.
		runtime.LockOSThread()
		if err := restrictThread(writable); err != nil {
			result <- err
			return
		}
		result <- cmd.Run()
	}()
	return <-result
}

func restrictThread(writable []string) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("can't restrict a process: %w", err)
	}
	if err := refuseSockets(); err != nil {
		return fmt.Errorf("can't cut a process off from the network with seccomp: %w", err)
	}
	if err := limitWrites(writable); err != nil {
		return fmt.Errorf("can't limit a process's writes with Landlock: %w", err)
	}
	return nil
}

// refuseSockets makes the system calls that can create a socket fail. It allows socketpair, whose two ends reach only each other.
func refuseSockets() error {
	arch, supported := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !supported {
		return errors.New("it is supported only on amd64 and arm64")
	}
	const (
		load, jumpIfEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		// These are offsets in the kernel's struct seccomp_data.
		numberOffset, archOffset = 0, 4
		// firstX32Call is where the numbers of amd64's second set of system calls begin.
		firstX32Call = 0x40000000
	)
	// A jump counts the instructions to skip. Each one here leads to the last instruction.
	filter := []unix.SockFilter{
		{Code: load, K: archOffset},
		{Code: jumpIfEqual, K: arch, Jf: 5},
		{Code: load, K: numberOffset},
		{Code: unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K, K: firstX32Call, Jt: 3},
		{Code: jumpIfEqual, K: unix.SYS_SOCKET, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_IO_URING_SETUP, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	_, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return errno
	}
	// An emulator may accept a filter and ignore it.
	if fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0); err == nil {
		return errors.Join(errors.New("the filter has no effect"), unix.Close(fd))
	}
	return nil
}

// landlockVersion returns the version of the kernel's Landlock, or 0 if it has none that this process may use.
func landlockVersion() int {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return int(version)
}

func limitWrites(writable []string) error {
	version := landlockVersion()
	if version == 0 {
		return nil
	}
	rules := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_REMOVE_DIR | unix.LANDLOCK_ACCESS_FS_REMOVE_FILE |
		unix.LANDLOCK_ACCESS_FS_MAKE_DIR | unix.LANDLOCK_ACCESS_FS_MAKE_REG | unix.LANDLOCK_ACCESS_FS_MAKE_SYM |
		unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK |
		unix.LANDLOCK_ACCESS_FS_MAKE_FIFO | unix.LANDLOCK_ACCESS_FS_MAKE_SOCK}
	if version >= 2 {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_REFER
	}
	if version >= 3 {
		rules.Handled_access_fs |= unix.LANDLOCK_ACCESS_FS_TRUNCATE
	}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&rules)), unsafe.Sizeof(rules), 0)
	if errno != 0 {
		return errno
	}
	defer func() { _ = unix.Close(int(ruleset)) }()
	// os/exec opens the null device for an output that the caller has left unset.
	if err := allowBelow(ruleset, "/dev/null", unix.LANDLOCK_ACCESS_FS_WRITE_FILE); err != nil {
		return err
	}
	for _, dir := range writable {
		if err := allowBelow(ruleset, dir, rules.Handled_access_fs); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func allowBelow(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer func() { _ = unix.Close(fd) }()
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH,
		uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return fmt.Errorf("%s: %w", path, errno)
	}
	return nil
}
