package host

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"strings"
	"time"
)

// This also redirects the package log.
func init() { slog.SetDefault(slog.New(logHandler{})) }

// A logHandler logs the message as it is, then the attributes as slog's text handler spells them.
type logHandler struct {
	// What WithAttrs and WithGroup have added, in order.
	additions []func(slog.Handler) slog.Handler
}

func (logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithAttrs(attrs) })
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithGroup(name) })
}

func (h logHandler) with(addition func(slog.Handler) slog.Handler) slog.Handler {
	return logHandler{append(slices.Clip(h.additions), addition)}
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	message := readable(record.Message + h.attributes(ctx, record))
	switch {
	case record.Level < slog.LevelInfo:
		logDebug(message)
	case record.Level < slog.LevelWarn:
		logInfo(message)
	case record.Level < slog.LevelError:
		logWarn(message)
	default:
		logError(message)
	}
	return nil
}

func (h logHandler) attributes(ctx context.Context, record slog.Record) string {
	var line bytes.Buffer
	var text slog.Handler = slog.NewTextHandler(&line, nil)
	for _, add := range h.additions {
		text = add(text)
	}
	record.Time, record.Level, record.Message = time.Time{}, slog.LevelInfo, ""
	_ = text.Handle(ctx, record) // A buffer takes everything.
	return strings.TrimSuffix(strings.TrimPrefix(line.String(), `level=INFO msg=""`), "\n")
}
