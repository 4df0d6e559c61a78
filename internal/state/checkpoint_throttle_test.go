package state

import (
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/stretchr/testify/assert"
)

func TestTheThrottleNeverLetsACreateBeginUnmentioned(t *testing.T) {
	server := func(name string) apitype.ResourceV3 {
		return apitype.ResourceV3{URN: resource.URN("urn:pulumi:dev::app::cloud:index:Server::" + name), Type: "cloud:index:Server", Custom: true}
	}
	now, id := time.Now(), int64(0)
	p := newThrottle([]apitype.ResourceV3{server("a"), server("b"), server("c"), server("d")})
	create := func(res apitype.ResourceV3, takes time.Duration) (waits [2]bool) {
		id++
		operation := &apitype.OperationV2{Type: apitype.OperationTypeCreating, Resource: res}
		waits[0] = p.mustWait(apitype.JournalEntry{Kind: apitype.JournalEntryKindBegin, OperationID: id, Operation: operation}, now)
		waits[1] = p.mustWait(apitype.JournalEntry{Kind: apitype.JournalEntryKindSuccess, OperationID: id}, now.Add(takes))
		return waits
	}
	checkpoint := func() int {
		planned := p.beginCheckpoint()
		p.endCheckpoint(0, planned, time.Second)
		return len(planned)
	}
	assert.Equal(t, [2]bool{false, false}, create(apitype.ResourceV3{Type: "pulumi:index:Stash", Custom: true}, time.Hour))
	assert.Equal(t, [2]bool{true, true}, create(server("a"), time.Millisecond))
	assert.Zero(t, checkpoint())

	assert.Equal(t, [2]bool{true, false}, create(server("unplanned"), time.Millisecond), "steps now outrun checkpoints")
	assert.Equal(t, 3, checkpoint())
	assert.Equal(t, [2]bool{false, false}, create(server("b"), time.Millisecond))
	assert.Equal(t, [2]bool{false, true}, create(server("c"), time.Minute), "a slow step's end is worth a checkpoint")
	assert.Zero(t, checkpoint())
	assert.Equal(t, [2]bool{true, true}, create(server("d"), time.Minute))
}
