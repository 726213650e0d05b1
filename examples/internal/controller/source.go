package controller

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/dialfence/dialfence/examples/api/v1alpha1"
	"github.com/dialfence/dialfence/examples/internal/cellqueue"
	"github.com/dialfence/dialfence/examples/internal/omm"
	"github.com/dialfence/dialfence/examples/internal/ommcache"
)

// A fetchResult is what a resource got from its ephemerisSource.
type fetchResult struct {
	elements  *omm.Elements // nil if there are none that can be pushed
	pending   bool          // a fetch is under way, and will cause a reconcile
	recheckAt time.Time     // zero if only a change can make a difference
}

// fetch gets the elements of cfg's satellite from the cache, which fetches in the
// background, and sets the condition EphemerisFetched.
func (r *Reconciler) fetch(ctx context.Context, cfg *v1alpha1.NTNCellConfig, status *statusState, u update) fetchResult {
	cached := r.sources.Get(ctx, client.ObjectKeyFromObject(cfg), u.source.URL)
	fetched := fetchResult{pending: cached.Pending, recheckAt: cached.RecheckAt}
	elements, found := cached.Catalog.Find(u.source.NoradID)
	var unusable error
	status.desired.ElementsEpoch = nil
	if found {
		status.desired.ElementsEpoch = new(statusTime(elements.Epoch))
		u.elements = &elements
		if _, unusable = u.frame(time.Now().Add(cellqueue.PeriodicLead)); unusable == nil {
			fetched.elements = &elements
		}
	}
	if cached.Pending {
		return fetched
	}
	res := describeFetch(cached.Problem, found, unusable)
	if status.setCondition(v1alpha1.ConditionFetched, cfg.Generation, res) {
		r.metrics.sourceOutcomes.WithLabelValues(res.reason).Inc()
	}
	return fetched
}

// clearSource removes what status says about an ephemerisSource.
func (s *statusState) clearSource() {
	s.desired.ElementsEpoch = nil
	meta.RemoveStatusCondition(&s.desired.Conditions, v1alpha1.ConditionFetched)
	delete(s.eventReasons, v1alpha1.ConditionFetched)
}

// noElements is the result for the push of a resource whose source gave nothing to push.
func (f fetchResult) noElements(refresh time.Duration) result {
	if f.pending {
		return result{}
	}
	return result{
		reason:       v1alpha1.ReasonUnavailable,
		message:      "There are no usable elements to push. The condition " + v1alpha1.ConditionFetched + " says why.",
		requeueAfter: refresh,
	}
}

// describeFetch returns the reason and message of EphemerisFetched. Every text is
// fixed, so nothing that a server sent reaches the tenant.
func describeFetch(problem ommcache.Problem, found bool, unusable error) result {
	switch {
	case unusable != nil && problem != "":
		res := describeUnusable(unusable)
		res.message += " " + problemResults[problem].message
		return res
	case unusable != nil:
		return describeUnusable(unusable)
	case problem != "" && found:
		res := problemResults[problem]
		res.message += " The last good elements are pushed until they are 7 days old."
		return res
	case problem != "":
		return problemResults[problem]
	case !found:
		return result{reason: v1alpha1.ReasonObjectNotFound, message: "The source's answer has no valid elements for this noradID."}
	}
	return result{reason: v1alpha1.ReasonFetched, message: "The source has current elements for this satellite."}
}

func describeUnusable(err error) result {
	switch {
	case errors.Is(err, omm.ErrDeepSpace):
		return result{reason: v1alpha1.ReasonDeepSpace, message: "The satellite's period is 225 minutes or more. Deep-space elements are not supported; use ephemerisECEF or ephemerisOrbital."}
	case errors.Is(err, omm.ErrDecayed):
		return result{reason: v1alpha1.ReasonDecayed, message: "According to its elements, the satellite has decayed."}
	case errors.Is(err, omm.ErrTooOld):
		return result{reason: v1alpha1.ReasonElementsTooOld, message: "The elements are too old: their epoch is more than 7 days ago."}
	case errors.Is(err, omm.ErrInFuture):
		return result{reason: v1alpha1.ReasonElementsInFuture, message: "The source has only predictions for this satellite, whose epochs are more than 6 hours ahead."}
	}
	return result{reason: v1alpha1.ReasonOutOfRange, message: "The satellite's velocity is at present outside the range that a gNB can broadcast."}
}

const notAgain = " The URL is fetched again after 2 hours, or when the source asked for it, or sooner if it is a mirror that the administrator has listed."

var problemResults = map[ommcache.Problem]result{
	ommcache.NotAllowed:  {reason: v1alpha1.ReasonSourceNotAllowed, message: "The source, or a redirect from it, is not allowed. Check its spelling, or ask the administrator to permit it."},
	ommcache.Unreachable: {reason: v1alpha1.ReasonFetchFailed, message: "The source could not be reached."},
	ommcache.Failed:      {reason: v1alpha1.ReasonFetchFailed, message: "The fetch failed. The controller's log has the cause."},
	ommcache.Incomplete:  {reason: v1alpha1.ReasonFetchFailed, message: "The source's answer stalled or was cut off." + notAgain},

	ommcache.ErrorStatus:  {reason: v1alpha1.ReasonSourceRejected, message: "The source answered with an HTTP status other than 200." + notAgain},
	ommcache.BadRedirect:  {reason: v1alpha1.ReasonSourceRejected, message: "The source sent a malformed redirect, one from https to http, or more than 5." + notAgain},
	ommcache.InvalidQuery: {reason: v1alpha1.ReasonSourceRejected, message: "The source answered \"Invalid query\". Check the URL's parameters, such as the name after GROUP=." + notAgain},
	ommcache.NotOMM:       {reason: v1alpha1.ReasonNotOMM, message: "The source's answer is not OMM JSON with SGP4 elements. For CelesTrak, put FORMAT=JSON in the URL." + notAgain},
	ommcache.TooLarge:     {reason: v1alpha1.ReasonAnswerTooLarge, message: "The source's answer is too large; the limits are 16 MiB and 25,000 objects. Ask for a smaller group." + notAgain},
	ommcache.NoData:       {reason: v1alpha1.ReasonObjectNotFound, message: "The source has no valid elements for this noradID." + notAgain},

	ommcache.RateLimited:      {reason: v1alpha1.ReasonFetchLimited, message: "The host has given too many errors in the last 2 hours, or too much data in the last day. Fix or remove the sources that fail, and ask for smaller groups."},
	ommcache.CacheFull:        {reason: v1alpha1.ReasonFetchLimited, message: "The controller's cache of elements, or this namespace's share of it, is full. Use fewer or smaller sources."},
	ommcache.StoreUnavailable: {reason: v1alpha1.ReasonFetchStateUnavailable, message: "The controller cannot keep its record of fetches, so it fetches nothing. Ask the administrator to check its access to ConfigMaps."},
}

const (
	// FetchStateLabel is "true" on each ConfigMap that holds state of the fetch cache.
	FetchStateLabel = "ntn.example.com/fetch-state"

	fetchStateKey = "state.json.gz"
)

// A configMapStore is an ommcache.Store with one ConfigMap for each key. It uses
// no informer, so a controller that fetches nothing needs no access to ConfigMaps.
type configMapStore struct {
	reader    client.Reader // uncached
	writer    client.Writer
	namespace string
}

func (s configMapStore) List(ctx context.Context) (map[string][]byte, error) {
	var list corev1.ConfigMapList
	if err := s.reader.List(ctx, &list, client.InNamespace(s.namespace), client.MatchingLabels{FetchStateLabel: "true"}); err != nil {
		return nil, err
	}
	values := make(map[string][]byte, len(list.Items))
	for _, configMap := range list.Items {
		values[configMap.Name] = configMap.BinaryData[fetchStateKey]
	}
	return values, nil
}

// Put overwrites without a resourceVersion, because only the leader writes.
func (s configMapStore) Put(ctx context.Context, key string, value []byte) error {
	configMap := s.configMap(key)
	configMap.BinaryData = map[string][]byte{fetchStateKey: value}
	err := s.writer.Update(ctx, configMap)
	if apierrors.IsNotFound(err) {
		return s.writer.Create(ctx, configMap)
	}
	return err
}

func (s configMapStore) Delete(ctx context.Context, key string) error {
	return client.IgnoreNotFound(s.writer.Delete(ctx, s.configMap(key)))
}

func (s configMapStore) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name, Labels: map[string]string{FetchStateLabel: "true"}}}
}
