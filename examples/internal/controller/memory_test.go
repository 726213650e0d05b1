package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/celltest"
)

func jsonSize(t require.TestingT, object any) int {
	data, err := json.Marshal(object)
	require.NoError(t, err)
	return len(data)
}

func TestStripObject(t *testing.T) {
	large := strings.Repeat("x", 100_000)
	metadata := metav1.ObjectMeta{
		GenerateName: large, Finalizers: []string{large}, OwnerReferences: []metav1.OwnerReference{{Name: large}},
		Labels: map[string]string{"a": large}, Annotations: map[string]string{"a": large}, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: large}},
	}
	selector := map[string]string{}
	for i := range 10_000 {
		selector[fmt.Sprint("label-", i)] = "a"
	}
	for _, object := range []runtime.Object{
		&v1alpha1.NTNCellConfig{ObjectMeta: metadata, Status: v1alpha1.Status{
			Conditions:  []metav1.Condition{{Type: v1alpha1.ConditionPushed, Message: large}, {Type: "Other", Message: large}},
			LastPush:    &v1alpha1.Push{Route: large},
			QueuedUntil: slices.Repeat([]metav1.Time{metav1.Now()}, 10_000),
		}},
		&corev1.Service{
			ObjectMeta: metadata,
			Spec:       corev1.ServiceSpec{Selector: selector, ExternalIPs: []string{large}, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, AppProtocol: &large}}},
			Status:     corev1.ServiceStatus{Conditions: []metav1.Condition{{Message: large}}},
		},
	} {
		once, err := stripObject(object)
		require.NoError(t, err)
		require.Less(t, jsonSize(t, once), 2000)
		twice, err := stripObject(once.(runtime.Object).DeepCopyObject())
		require.NoError(t, err)
		require.Equal(t, once, twice)
	}

	before := stripServiceSpec(&corev1.ServiceSpec{Selector: selector})
	selector["label-7"] = "b"
	require.NotEqual(t, before, stripServiceSpec(&corev1.ServiceSpec{Selector: selector}), "a change of a large selector is still noticed")
}

func TestInformerListsInSmallPages(t *testing.T) {
	asked := make(chan metav1.ListOptions, 1)
	informer := newPagingInformer(&toolscache.ListWatch{
		ListWithContextFunc: func(_ context.Context, opts metav1.ListOptions) (runtime.Object, error) {
			asked <- opts
			return &corev1.ServiceList{Items: []corev1.Service{{ObjectMeta: metav1.ObjectMeta{Name: "a", Finalizers: []string{"large"}}}}}, nil
		},
		WatchFuncWithContext: func(_ context.Context, opts metav1.ListOptions) (watch.Interface, error) {
			if opts.SendInitialEvents != nil {
				return nil, errors.New("this API server cannot stream a list")
			}
			return watch.NewFake(), nil
		},
	}, &corev1.Service{}, 0, nil)
	go informer.RunWithContext(t.Context())
	require.True(t, toolscache.WaitForCacheSync(t.Context().Done(), informer.HasSynced))
	require.Equal(t, metav1.ListOptions{Limit: listPageSize}, <-asked)
	require.Equal(t, []any{&corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a"}}}, informer.GetStore().List(), "stripped without a transform")
}

// The resources fill several pages of the first list, and one more arrives by the watch.
func testLargeObjectsAreNotCached(t *testing.T, n *tenant) {
	create := func() {
		cfg := n.cell(gnbAddress)
		cfg.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", UID: "1", Name: strings.Repeat("x", 20_000)}}
		n.create(cfg)
	}
	for range 2*listPageSize + 1 {
		create()
	}
	n.start(allowOnly("other.test"))
	n.expect(n.cell(gnbAddress), v1alpha1.ReasonEndpointNotAllowed)
	create()
	celltest.Eventually(t, func(c *assert.CollectT) {
		var cached v1alpha1.NTNCellConfigList
		require.NoError(c, n.reconciler.client.List(t.Context(), &cached, client.InNamespace(n.namespace)))
		require.Len(c, cached.Items, 2*listPageSize+3)
		for _, cfg := range cached.Items {
			require.Less(c, jsonSize(c, cfg), 2000)
		}
	})
}
