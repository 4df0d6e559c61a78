package portal

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stackyard-dev/stackyard/internal/portal/store"
)

const (
	deliveryPoll    = 500 * time.Millisecond
	deliveryTimeout = time.Minute
	longestBackoff  = 5 * time.Minute
)

// post stores something to send once this transaction has committed. Sending never holds up a run.
func (e *edit) post(queue string, content []byte) (err error) {
	delivery := store.Delivery{Queue: queue, Content: content, CreatedAt: e.tx.Now()}
	if delivery.ID, err = e.tx.NextID(e.ctx, delivery); err != nil {
		return err
	}
	return e.put(delivery)
}

// deliverAll works each queue in a goroutine of its own, so that a slow receiver delays no other.
func (p *Portal) deliverAll(ctx context.Context) {
	var senders sync.WaitGroup
	var working sync.Map
	p.every(ctx, deliveryPoll, "looking for deliveries", func(ctx context.Context) error {
		backlogs, err := p.store.Backlogs(ctx)
		for _, backlog := range backlogs {
			if backlog.DueAt > p.store.Now() {
				continue
			}
			if _, busy := working.LoadOrStore(backlog.Queue, true); busy {
				continue
			}
			senders.Go(func() {
				defer working.Delete(backlog.Queue)
				if err := p.drainQueue(ctx, backlog.Queue); err != nil && ctx.Err() == nil {
					p.log.Warn("a delivery is held up", "queue", backlog.Queue, "error", err)
				}
			})
		}
		return err
	})
	senders.Wait()
}

func (p *Portal) drainQueue(ctx context.Context, queue string) error {
	for {
		var delivery *store.Delivery
		err := p.store.Write(ctx, func(tx *store.Tx) (err error) {
			delivery, err = tx.TakeDelivery(ctx, queue, p.store.Now().Add(deliveryTimeout+p.options.Lease))
			return err
		})
		if delivery == nil || err != nil {
			return err
		}
		sendErr := p.send(ctx, delivery)
		steady := context.WithoutCancel(ctx)
		err = p.store.Write(steady, func(tx *store.Tx) error {
			if sendErr == nil {
				return tx.DropDelivery(steady, delivery.ID)
			}
			backoff := min(time.Second<<min(delivery.Tries, 10), longestBackoff)
			return tx.PutOffDelivery(steady, delivery.ID, p.store.Now().Add(backoff), sendErr.Error())
		})
		if err := cmp.Or(sendErr, err); err != nil {
			return err
		}
	}
}

func (p *Portal) send(ctx context.Context, delivery *store.Delivery) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	if delivery.Queue == mirrorQueue {
		return p.pushToMirror(ctx, delivery)
	}
	if name, is := strings.CutPrefix(delivery.Queue, webhookQueue); is {
		return p.callWebhook(ctx, name, delivery)
	}
	return fmt.Errorf("this version of Stackyard does not know the queue %s", delivery.Queue)
}
