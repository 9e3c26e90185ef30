package etcd

import (
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"k8s.io/klog/v2"

	"github.com/nacelle-k8s/nacelle/pkg/internal/base/logging"
)

// newLogger returns a logger that sends etcd's messages to klog, where all other components log.
func newLogger() *zap.Logger {
	return zap.New(klogCore{zapcore.NewConsoleEncoder(zapcore.EncoderConfig{
		MessageKey:       "message",
		ConsoleSeparator: " ",
		EncodeDuration:   zapcore.StringDurationEncoder,
		EncodeTime:       zapcore.ISO8601TimeEncoder,
	})})
}

// ClientLogger returns the logger for etcd's clients. It drops their warnings unless --verbosity is set, because they
// warn of every request that fails or is cancelled, and their callers report those too.
func ClientLogger() *zap.Logger {
	if klog.V(1).Enabled() {
		return newLogger()
	}
	return newLogger().WithOptions(zap.IncreaseLevel(zapcore.ErrorLevel))
}

// klogCore is a zap core that writes to klog.
type klogCore struct{ encoder zapcore.Encoder }

func (klogCore) Sync() error { return nil }

func (klogCore) Enabled(level zapcore.Level) bool {
	return level >= zapcore.WarnLevel || level == zapcore.InfoLevel && klog.V(1).Enabled()
}

func (c klogCore) With(fields []zapcore.Field) zapcore.Core {
	encoder := c.encoder.Clone()
	for _, field := range fields {
		field.AddTo(encoder)
	}
	return klogCore{encoder}
}

func (c klogCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if c.Enabled(entry.Level) {
		return checked.AddCore(entry, c)
	}
	return checked
}

func (c klogCore) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	encoded, err := c.encoder.EncodeEntry(entry, fields)
	if err != nil {
		return err
	}
	defer encoded.Free()
	line := "etcd: " + strings.TrimSpace(encoded.String())
	switch {
	case entry.Level >= zapcore.PanicLevel: // the process is about to exit, so the line must bypass klog's filter
		logging.Log().Error(nil, line)
		logging.Flush()
	case entry.Level >= zapcore.ErrorLevel:
		klog.Error(line)
	case entry.Level == zapcore.WarnLevel:
		klog.Warning(line)
	default:
		klog.Info(line)
	}
	return nil
}
