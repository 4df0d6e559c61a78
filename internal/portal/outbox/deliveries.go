// Package outbox sends webhooks and the mirror's commits. Each is a row, stored by the transaction that causes it.
package outbox

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/git"
	"github.com/stackyard-dev/stackyard/internal/portal/catalog"
	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	deliveryTimeout = time.Minute
	maxBackoff      = 5 * time.Minute
)

// enqueue stores a delivery, to be sent after the transaction commits. Sending never holds up a run.
func enqueue(ctx context.Context, tx *store.Tx, queue string, content []byte) (err error) {
	delivery := store.Delivery{Queue: queue, Content: content, CreatedAt: tx.Now()}
	if delivery.ID, err = tx.NextID(ctx, delivery); err != nil {
		return err
	}
	return tx.Put(ctx, delivery)
}

// Sender sends deliveries for one replica.
type Sender struct {
	Store *store.Store
	// Catalog returns the current catalog.
	Catalog func() *catalog.Catalog
	// Lease is how long after its timeout a delivery stays reserved for a replica that has gone silent.
	Lease time.Duration
	// TempDir is for the mirror's clone.
	TempDir string
	Log     *slog.Logger

	senders sync.WaitGroup
	working sync.Map
	// committer is used only by the goroutine that drains the mirror's queue.
	committer *git.Committer
}

// SendDue drains each due queue in a goroutine of its own, so that a slow receiver delays no other.
func (s *Sender) SendDue(ctx context.Context) error {
	backlogs, err := s.Store.Backlogs(ctx)
	for _, backlog := range backlogs {
		if backlog.DueAt > s.Store.Now() {
			continue
		}
		if _, busy := s.working.LoadOrStore(backlog.Queue, true); busy {
			continue
		}
		s.senders.Go(func() {
			defer s.working.Delete(backlog.Queue)
			if err := s.drainQueue(ctx, backlog.Queue); err != nil && ctx.Err() == nil {
				s.Log.Warn("a delivery is held up", "queue", backlog.Queue, "error", err)
			}
		})
	}
	return err
}

// Wait waits for the goroutines that SendDue started.
func (s *Sender) Wait() { s.senders.Wait() }

func (s *Sender) drainQueue(ctx context.Context, queue string) error {
	for {
		var delivery *store.Delivery
		err := s.Store.Write(ctx, func(tx *store.Tx) (err error) {
			delivery, err = tx.TakeDelivery(ctx, queue, s.Store.Now().Add(deliveryTimeout+s.Lease))
			return err
		})
		if delivery == nil || err != nil {
			return err
		}
		sendErr := s.send(ctx, delivery)
		uncancelled := context.WithoutCancel(ctx)
		err = s.Store.Write(uncancelled, func(tx *store.Tx) error {
			if sendErr == nil {
				return tx.DropDelivery(uncancelled, delivery.ID)
			}
			backoff := min(time.Second<<min(delivery.Tries, 10), maxBackoff)
			return tx.PostponeDelivery(uncancelled, delivery.ID, s.Store.Now().Add(backoff), sendErr.Error())
		})
		if err := cmp.Or(sendErr, err); err != nil {
			return err
		}
	}
}

func (s *Sender) send(ctx context.Context, delivery *store.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	if delivery.Queue == mirrorQueue {
		return s.pushToMirror(ctx, delivery)
	}
	if name, is := strings.CutPrefix(delivery.Queue, webhookQueue); is {
		return s.callWebhook(ctx, name, delivery)
	}
	return fmt.Errorf("this version of Stackyard does not know the queue %s", delivery.Queue)
}
