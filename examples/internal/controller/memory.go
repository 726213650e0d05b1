package controller

// A tenant can make any object that it writes about 1.5 MB large. This file keeps
// the controller's memory from depending on that.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
)

const (
	// listPageSize is how many whole objects an informer holds at once while it lists.
	listPageSize = 16
	// maxAPICalls is how many status writes and Secret reads run at once. The
	// response to each is a whole object.
	maxAPICalls = 8
	// apiTimeout limits one such call, including the wait for its turn.
	apiTimeout = 15 * time.Second

	// maxServicePorts is how many TCP ports of a Service are cached, and so can be used.
	maxServicePorts = 1000
	// maxRetryValue is how many bytes of the retry annotation are compared.
	maxRetryValue = 128
	// maxSelectorLabels is the size above which a selector is cached as a digest.
	maxSelectorLabels = 32
)

// stripObject is the cache's transform: it returns only the fields that the
// controller reads. It may be applied to its own result.
func stripObject(object any) (any, error) {
	switch o := object.(type) {
	case *v1alpha1.NTNCellConfig:
		*o = v1alpha1.NTNCellConfig{TypeMeta: o.TypeMeta, ObjectMeta: stripMeta(&o.ObjectMeta), Spec: o.Spec, Status: stripStatus(o.Status)}
	case *corev1.Service:
		*o = corev1.Service{TypeMeta: o.TypeMeta, ObjectMeta: stripMeta(&o.ObjectMeta), Spec: stripServiceSpec(&o.Spec)}
	}
	return object, nil
}

func stripMeta(m *metav1.ObjectMeta) metav1.ObjectMeta {
	stripped := metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID,
		ResourceVersion: m.ResourceVersion, Generation: m.Generation,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp,
	}
	if retry := m.Annotations[v1alpha1.RetryAnnotation]; retry != "" {
		stripped.Annotations = map[string]string{v1alpha1.RetryAnnotation: truncate(retry, maxRetryValue)}
	}
	return stripped
}

// stripStatus limits a status to the size that the controller could have written, since a
// tenant may have forged it.
func stripStatus(s v1alpha1.Status) v1alpha1.Status {
	stored := s.Conditions
	s.Conditions = nil
	for _, c := range stored {
		if ownCondition(c.Type) {
			c.Message = truncate(c.Message, maxMessage)
			s.Conditions = append(s.Conditions, c)
		}
	}
	if s.LastPush != nil {
		s.LastPush.Route = truncate(s.LastPush.Route, len(digest("")))
	}
	s.QueuedUntil = slices.Clone(s.QueuedUntil[max(0, len(s.QueuedUntil)-cellqueue.MaxSlots):])
	return s
}

func stripServiceSpec(spec *corev1.ServiceSpec) corev1.ServiceSpec {
	stripped := corev1.ServiceSpec{Type: spec.Type, ClusterIP: spec.ClusterIP, ClusterIPs: spec.ClusterIPs, Selector: spec.Selector}
	if len(spec.Selector) > maxSelectorLabels { // it is read only to notice a change
		stripped.Selector = map[string]string{"digest": digest(fmt.Sprint(spec.Selector))}
	}
	for _, p := range spec.Ports {
		if p.Protocol == corev1.ProtocolTCP && len(stripped.Ports) < maxServicePorts {
			stripped.Ports = append(stripped.Ports, corev1.ServicePort{Name: p.Name, Protocol: corev1.ProtocolTCP, Port: p.Port, TargetPort: p.TargetPort})
		}
	}
	return stripped
}

// truncate copies the start of s, since a slice would keep all of s in memory.
func truncate(s string, length int) string { return strings.Clone(s[:min(len(s), length)]) }

func digest(s string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(s))) }

// newPagingInformer returns an informer that lists in small pages, and strips each
// page as it arrives. By default an informer that cannot stream its first list gets
// all objects in one response, and applies the transform only afterwards.
func newPagingInformer(source toolscache.ListerWatcher, example runtime.Object, resync time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
	inner := toolscache.ToListerWatcherWithContext(source)
	listPage := func(ctx context.Context, opts metav1.ListOptions) (runtime.Object, error) {
		// The API server ignores the limit of a list at resourceVersion 0.
		opts.Limit, opts.ResourceVersion, opts.ResourceVersionMatch = listPageSize, "", ""
		page, err := inner.ListWithContext(ctx, opts)
		if err != nil {
			return nil, err
		}
		return page, meta.EachListItem(page, func(item runtime.Object) error {
			_, err := stripObject(item)
			return err
		})
	}
	paging := &toolscache.ListWatch{ListWithContextFunc: listPage, WatchFuncWithContext: inner.WatchWithContext}
	return toolscache.NewSharedIndexInformer(paging, example, resync, indexers)
}

// A callLimiter is a semaphore for requests to the API server.
type callLimiter chan struct{}

func (l callLimiter) do(ctx context.Context, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	select {
	case l <- struct{}{}:
		defer func() { <-l }()
		return call(ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
}
