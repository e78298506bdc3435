import DeployCore
import UIKit

/// A screenshot that zooms and pans, with its selection and two pins on top.
final class SelectionView: UIScrollView, UIScrollViewDelegate {
  /// Receives the mouse drag that makes the desktop select what the pins now hold.
  var onDrag: (@MainActor (DeployCore.Point, DeployCore.Point) -> Void)?

  private static let knob: CGFloat = 9
  private static let reach: CGFloat = 24

  private let screenshot = UIImageView()  // one point per pixel, so its coordinates are the desktop's
  private let highlight = CAShapeLayer()
  private let pins = CAShapeLayer()
  private let handles: [Selection.Pin: UIView] = [.start: UIView(), .end: UIView()]
  private var selection: Selection?
  private var grabbed: Selection?  // the selection when a pin was touched
  private var framedSize = CGSize.zero

  override init(frame: CGRect) {
    super.init(frame: frame)
    delegate = self
    contentInsetAdjustmentBehavior = .never
    addSubview(screenshot)
    // Orange, unlike the blues that desktops select with.
    highlight.fillColor = UIColor.systemOrange.withAlphaComponent(0.3).cgColor
    screenshot.layer.addSublayer(highlight)
    pins.fillColor = UIColor.systemOrange.cgColor
    layer.addSublayer(pins)
    for handle in handles.values {
      let drag = UIPanGestureRecognizer(target: self, action: #selector(dragPin(_:)))
      drag.maximumNumberOfTouches = 1
      handle.addGestureRecognizer(drag)
      panGestureRecognizer.require(toFail: drag)
      addSubview(handle)
    }
  }

  required init?(coder: NSCoder) { nil }

  func show(_ image: CGImage, selection: Selection?) {
    if screenshot.image?.cgImage !== image {
      (minimumZoomScale, maximumZoomScale) = (1, 1)
      zoomScale = 1
      screenshot.image = UIImage(cgImage: image)
      screenshot.frame = CGRect(x: 0, y: 0, width: image.width, height: image.height)
      contentSize = screenshot.frame.size
      framedSize = .zero
    }
    self.selection = selection
    grabbed = nil
    setNeedsLayout()
  }

  func viewForZooming(in scrollView: UIScrollView) -> UIView? { screenshot }

  func scrollViewDidZoom(_ scrollView: UIScrollView) {
    // Centre what fits. What does not may be pulled past its edge far enough to reach a pin there.
    func inset(_ spare: CGFloat) -> CGFloat { spare >= -1 ? spare / 2 : Self.reach }
    let across = inset(bounds.width - screenshot.frame.width)
    let down = inset(bounds.height - screenshot.frame.height)
    contentInset = UIEdgeInsets(top: down, left: across, bottom: down, right: across)
    setNeedsLayout()
  }

  override func layoutSubviews() {
    super.layoutSubviews()
    if screenshot.image != nil, !bounds.isEmpty, bounds.size != framedSize {
      framedSize = bounds.size
      frameSelection()
    }
    drawSelection()
  }

  /// Zooms in on the selection, as far as a point per pixel; with none, shows the whole screenshot.
  private func frameSelection() {
    let whole = screenshot.bounds
    minimumZoomScale = min(bounds.width / whole.width, bounds.height / whole.height)
    maximumZoomScale = max(minimumZoomScale, 6)
    let wanted = selection.map { rect($0.bounds).insetBy(dx: -48, dy: -48) } ?? whole
    let (spareWidth, spareHeight) = (max(bounds.width - wanted.width, 0), max(bounds.height - wanted.height, 0))
    zoom(to: wanted.insetBy(dx: -spareWidth / 2, dy: -spareHeight / 2), animated: false)
    scrollViewDidZoom(self)
  }

  private func rect(_ box: Box) -> CGRect { CGRect(x: box.left, y: box.top, width: box.width, height: box.height) }

  private func drawSelection() {
    let (boxes, marks) = (CGMutablePath(), CGMutablePath())
    boxes.addRects(selection?.boxes.map(rect) ?? [])
    for (pin, handle) in handles {
      handle.isHidden = selection == nil
      guard let selection else { continue }
      let tip = convert(CGPoint(x: selection[pin].x, y: selection[pin].y), from: screenshot)
      let stem = CGFloat(selection.line) * zoomScale
      let centre = CGRect(x: tip.x, y: tip.y + (pin == .end ? Self.knob : -Self.knob), width: 0, height: 0)
      marks.addRect(CGRect(x: tip.x - 1, y: pin == .end ? tip.y - stem : tip.y, width: 2, height: stem))
      marks.addEllipse(in: centre.insetBy(dx: -Self.knob, dy: -Self.knob))
      handle.frame = centre.insetBy(dx: -Self.reach, dy: -Self.reach)
    }
    highlight.path = boxes
    pins.path = marks
  }

  @objc private func dragPin(_ drag: UIPanGestureRecognizer) {
    if drag.state == .began { grabbed = selection }
    guard let grabbed else { return }
    let pin: Selection.Pin = drag.view === handles[.end] ? .end : .start
    let shift = drag.translation(in: screenshot)
    let target = DeployCore.Point(grabbed[pin].x + Int(shift.x.rounded()), grabbed[pin].y + Int(shift.y.rounded()))
    let moved = grabbed.moving(pin, to: target)
    selection = drag.state == .cancelled ? grabbed : moved
    if drag.state == .ended {
      let mouse = moved.mouseDrag(after: pin)
      onDrag?(mouse.from, mouse.to)
    }
    setNeedsLayout()
  }
}
